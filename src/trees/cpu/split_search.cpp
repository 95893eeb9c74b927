#include "trees/cpu/split_search.h"

#include <cmath>
#include <utility>

namespace gradfold {

double SplitSearch::rival(size_t pair, size_t side, size_t feature) const {
  const Split& best = best_[2 * pair + side];
  return feature < best.feature ? std::nextafter(best.merit, -HUGE_VAL) : best.merit;
}

Split* SplitSearch::improve(size_t pair, size_t side, const SearchRules& rules,
                            const NodeSearch& node, FeatureFacts facts,
                            kernels::BinSums cumulative) {
  if (!node.allows(facts.feature)) return nullptr;
  if (facts.categorical && ranked_.size() < facts.bins) {
    ranked_.resize(facts.bins);
    picked_.resize(facts.bins);
  }
  const Candidate found =
      FeatureSearch(rules, node.limits, facts, cumulative, ranked_.data(), picked_.data())
          .run(rival(pair, side, facts.feature), kernels::scan_splits);
  if (!found.found()) return nullptr;
  Split& best = best_[2 * pair + side];
  static_cast<Candidate&>(best) = found;
  best.left_bins.assign(picked_.begin(), picked_.begin() + found.picked);
  return &best;
}

void SplitSearch::settle(std::span<const SearchPair> pairs) {
  for (size_t place = 0; place < best_.size(); ++place) {
    NodeSearch* node = place % 2 == 0 ? pairs[place / 2].built : pairs[place / 2].sibling;
    if (node != nullptr && best_[place].beats(node->split)) node->split = std::move(best_[place]);
  }
}

}  // namespace gradfold
