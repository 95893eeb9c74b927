#pragma once

#include <vector>

#include "dataset/binning.h"
#include "trees/growth/tree_settings.h"
#include "trees/growth/waves.h"

namespace gradfold {

// Limits a step that includes the learning rate. Throws if it has overflowed.
double leaf_value(double step, double largest_step);

// Grows a tree best split first: by gain or, depth-wise, by depth and then gain. To keep threads
// busy it prepares several likely splits in each wave, but it accepts them one at a time in that
// order, so what it prepared never shows in the tree.
class Grower {
 public:
  // `eager` risks more splits in each wave, which pays where there are many threads to feed.
  Grower(WaveSteps& steps, const TreeSettings& settings, const std::vector<FeatureBins>& bins,
         bool eager = false)
      : steps_(steps), settings_(settings), bins_(bins), eager_(eager) {}

  GrownTree grow(const TreePlan& plan);

 private:
  // A node of the growing tree. Its position in `branches_` is its number for WaveSteps.
  struct Branch : NodeSearch {
    int64_t depth = 0;
    int64_t rows_to_the_left = 0;   // breaks ties in gain, whenever it was prepared
    std::vector<size_t> path = {};  // the features above it, if interactions are constrained
    double gain = 0;
    size_t left = 0;  // the first of its two children, once prepared
    std::vector<uint8_t> goes_right = {};
  };

  class Queue;

  void set_rules(CellScale scale);
  bool may_split(const Branch& branch) const;
  std::vector<size_t> choose_wave(Queue queue, size_t splits_left);
  void add_children(size_t index);
  void prepare(const std::vector<size_t>& wave, bool last_split);
  void search(std::span<const Routing> routings, const std::vector<SearchPair>& pairs);
  Routing routing_of(size_t index) const;
  Leaf leaf_of(const Branch& branch) const;
  GrownTree assemble(const std::vector<size_t>& accepted);

  WaveSteps& steps_;
  const TreeSettings& settings_;
  const std::vector<FeatureBins>& bins_;
  bool eager_;
  bool by_depth_ = settings_.grow_policy == GrowPolicy::kDepthwise;
  const TreePlan* plan_ = nullptr;
  CellScale scale_;
  SearchRules rules_;
  std::vector<Branch> branches_;
};

}  // namespace gradfold
