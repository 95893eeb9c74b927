#include "trees/boost/rebinning.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "trees/growth/feature_search.h"

namespace gradfold {

BinnedTree in_bins(const Tree& tree, const std::vector<FeatureBins>& bins) {
  BinnedTree binned;
  binned.leaves.resize(tree.leaves.size());
  std::vector<size_t> numbers(tree.nodes.size());  // each node's number in a Routing
  const auto place = [&](int32_t child, size_t number) {
    if (child >= 0) numbers[child] = number;
    if (child < 0) binned.leaves[~child] = {number, tree.leaves[~child].value};
  };
  place(tree.root(), 0);
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    const Node& node = tree.nodes[index];
    const FeatureBins& feature = bins[node.feature];
    kernels::BinRule rule{Candidate::kEveryBin, node.missing_left};
    const auto edge = std::lower_bound(feature.edges.begin(), feature.edges.end(), node.threshold);
    const bool fits = feature.categorical
                          ? node.categories.empty() || node.categories.back() + 1 < feature.count
                      : edge != feature.edges.end() ? *edge == node.threshold
                                                    : std::isinf(node.threshold);
    if (!fits || feature.unused)
      fail("the checkpoint's trees were grown on other bins; to start again, leave out --resume");
    if (feature.categorical) {
      std::vector<uint8_t>& goes_right = binned.tables.emplace_back(feature.count, 1);
      goes_right[0] = node.missing_left ? 0 : 1;
      for (const uint32_t code : node.categories) goes_right[code + 1] = 0;
      rule.goes_right = goes_right.data();
    } else if (edge != feature.edges.end()) {
      rule.last_left = static_cast<uint16_t>(edge - feature.edges.begin() + 1);
    }
    binned.routings.push_back({numbers[index], 2 * index + 1, node.feature, rule});
    place(node.left, 2 * index + 1);
    place(node.right, 2 * index + 2);
  }
  return binned;
}

}  // namespace gradfold
