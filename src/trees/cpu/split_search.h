#pragma once

#include <vector>

#include "trees/growth/waves.h"

namespace gradfold {

// One thread's best splits for each side of each pair, as it searches features on the CPU.
class alignas(64) SplitSearch {
 public:
  void reset(size_t pairs) { best_.assign(2 * pairs, {}); }

  // The merit that a feature must beat. Side 0 is a pair's built node, and side 1 its sibling.
  double rival(size_t pair, size_t side, size_t feature) const;

  // Returns the split if it is the best so far. The sums of `cumulative` are padded.
  Split* improve(size_t pair, size_t side, const SearchRules& rules, const NodeSearch& node,
                 FeatureFacts facts, kernels::BinSums cumulative);

  // Gives each node this thread's best split, if that beats the one that it has.
  void settle(std::span<const SearchPair> pairs);

 private:
  std::vector<Split> best_;
  std::vector<RankedCategory> ranked_;
  std::vector<uint16_t> picked_;
};

}  // namespace gradfold
