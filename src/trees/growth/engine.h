// The part of boosting that touches every row, which runs on the CPU or on a device.
#pragma once

#include <span>
#include <vector>

#include "kernels/partition.h"
#include "loss/pointwise.h"
#include "ops/cell_scale.h"
#include "trees/growth/feature_search.h"

namespace gradfold {

// Sends the rows of node `parent` to the nodes `left` and `left + 1`.
struct Routing {
  size_t parent = 0;
  size_t left = 0;
  size_t feature = 0;
  kernels::BinRule rule;
};

struct NodeValue {
  size_t node = 0;
  double value = 0;
};

// A tree in terms of bins. Node 0 is the root, and a node's routing follows its parent's.
struct BinnedTree {
  BinnedTree() = default;
  BinnedTree(BinnedTree&&) = default;  // the routings point into the tables, so it is not copied
  BinnedTree& operator=(BinnedTree&&) = default;

  std::vector<Routing> routings;
  std::vector<NodeValue> leaves;
  std::vector<std::vector<uint8_t>> tables;
};

// The most nodes that growing a tree may number, with those that are prepared in vain.
constexpr size_t most_nodes(size_t leaves) { return 6 * leaves + 3; }

struct Split : Candidate {
  std::vector<uint16_t> left_bins = {};  // categorical, without bin 0
};

// A node whose best split is wanted.
struct NodeSearch {
  size_t node = 0;
  kernels::Sums sums = {};  // the root's are filled in by the engine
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

// Host arrays, which outlive the engine. All but the last two are (outputs, rows).
struct RowArrays {
  size_t rows = 0;
  size_t outputs = 1;
  double* scores = nullptr;
  float* gradients = nullptr;
  float* hessians = nullptr;     // null if all are 1
  uint8_t* in_sample = nullptr;  // null if every row always is
};

// An engine may work on copies of the arrays, so it is told when the host needs or changes them.
class TreeEngine {
 public:
  virtual ~TreeEngine() = default;

  virtual void fetch_scores() {}
  virtual void gradients_changed() {}
  virtual void sample_changed() = 0;

  // From the scores, by the objective.
  virtual void compute_gradients() = 0;

  // Puts the sampled rows in node 0. `features` ascend.
  virtual CellScale start_tree(size_t output, const std::vector<size_t>& features) = 0;
  // Applies the routings, then searches the pairs. Their nodes' histograms are kept until they are
  // released or their children are searched.
  virtual void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                      const SearchRules& rules) = 0;
  virtual void release(size_t node) = 0;

  // Adds to every row's score. `just_grown` promises that the routings are among those applied
  // since start_tree.
  virtual void add_tree(const BinnedTree& tree, size_t output, bool just_grown) = 0;
};

}  // namespace gradfold
