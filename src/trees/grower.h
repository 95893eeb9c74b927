#pragma once

#include <optional>
#include <vector>

#include "trees/forest.h"
#include "trees/histogram_builder.h"
#include "trees/split_search.h"

namespace gradfold {

// A tree, and the same tree in terms of bins and of the partition's nodes. The latter two last
// until the grower is used again.
struct GrownTree {
  Tree tree;
  std::vector<Routing> routings;
  std::vector<NodeValue> leaves;
};

// Grows a tree leaf-wise: always the split with the highest gain next. To keep threads busy it
// prepares several likely splits in each wave, but it accepts them one at a time in that order,
// so what it prepared never shows in the tree.
class Grower {
 public:
  Grower(const Context& context, const TreeSettings& settings, const std::vector<FeatureBins>& bins,
         double largest_step)
      : context_(context), settings_(settings), bins_(bins), largest_step_(largest_step) {}

  // Grows from the rows in the partition's node 0.
  GrownTree grow(const TreeInputs& inputs);

 private:
  // Its index is its node in the partition.
  struct Branch {
    kernels::Sums sums;
    int64_t depth = 0;
    int64_t rows_to_the_left = 0;  // breaks ties in gain, whenever it was prepared
    Split split = {};
    double gain = 0;
    Histogram histogram = {};  // cumulative; held until the split is prepared or ruled out
    size_t left = 0;           // the first of its two children, once prepared
    std::vector<uint8_t> goes_right = {};
  };

  // A histogram to build. With a sibling, that one holds the parent's, to subtract it from.
  struct Pair {
    size_t built = 0;
    std::optional<size_t> sibling;
  };

  // The best splits that one worker has found for each side of each pair.
  struct alignas(64) WorkerState {
    std::vector<Split> best;
    SplitSearch::Scratch scratch;
  };

  class Queue;

  bool may_split(const Branch& branch) const;
  std::vector<size_t> choose_wave(Queue queue, size_t splits_left);
  void prepare(const TreeInputs& inputs, const std::vector<size_t>& wave, bool last_split);
  void search(const TreeInputs& inputs, const std::vector<Pair>& pairs);
  Routing routing_of(size_t index) const;
  GrownTree assemble(const std::vector<size_t>& accepted) const;

  const Context& context_;
  const TreeSettings& settings_;
  const std::vector<FeatureBins>& bins_;
  double largest_step_;
  std::optional<SplitSearch> search_;
  std::vector<Branch> branches_;
  std::vector<WorkerState> workers_;
  HistogramPool pool_;
  HistogramBuilder builder_;
};

}  // namespace gradfold
