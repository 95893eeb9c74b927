// The steps of growing a tree in waves. A wave splits several nodes, and searches their children.
#pragma once

#include <span>
#include <vector>

#include "ops/cell_scale.h"
#include "trees/growth/engine.h"
#include "trees/growth/feature_search.h"

namespace gradfold {

// The most nodes that growing a tree may number, with those that are prepared in vain.
constexpr size_t most_nodes(size_t leaves) { return 6 * leaves + 3; }

struct Split : Candidate {
  std::vector<uint16_t> left_bins = {};  // categorical, without bin 0
};

// A node whose best split is wanted.
struct NodeSearch {
  size_t node = 0;
  kernels::Sums sums = {};  // the root's are filled in by the search
  NodeLimits limits = {};
  std::vector<uint8_t> allowed = {};  // by feature; empty if all are
  bool is_last = false;               // its children will not be searched
  Split split = {};

  bool allows(size_t feature) const { return allowed.empty() || allowed[feature] != 0; }
};

// A node whose histogram is built from its rows, and its sibling, whose histogram is their parent's
// less that. The root has neither parent nor sibling.
struct SearchPair {
  NodeSearch* built = nullptr;
  NodeSearch* sibling = nullptr;
  size_t parent = 0;
};

// What the grower asks of the hardware.
class WaveSteps {
 public:
  virtual ~WaveSteps() = default;

  // Puts the sampled rows in node 0, and returns how their derivatives were rounded.
  virtual CellScale start_tree(const TreePlan& plan) = 0;
  // The mean gain of a split on noise, for the tree that has just been started with this plan.
  virtual double dispersion(const TreePlan& plan) = 0;
  // Applies the routings, then searches the pairs, which are in the order of their parents'
  // routings. Their nodes' histograms are kept until they are released or their children are
  // searched.
  virtual void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                      const SearchRules& rules) = 0;
  virtual void release(size_t node) = 0;
};

}  // namespace gradfold
