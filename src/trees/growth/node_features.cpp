#include "trees/growth/node_features.h"

#include <algorithm>
#include <cmath>

namespace gradfold {

std::vector<FeatureFacts> with_gain_factors(std::vector<FeatureFacts> facts,
                                            const TreeSettings& settings) {
  for (size_t feature = 0; feature < settings.gain_factors.size(); ++feature)
    facts[feature].gain_factor = settings.gain_factors[feature];
  return facts;
}

std::vector<size_t> draw_features(std::vector<size_t> features, double fraction, Random random) {
  const auto kept = static_cast<size_t>(
      std::max(1.0, std::round(fraction * static_cast<double>(features.size()))));
  if (kept >= features.size()) return features;
  std::vector<uint64_t> draws;
  draws.reserve(features.size());
  for (const size_t feature : features) draws.push_back(random.bits(feature));  // all distinct
  const auto limit = draws.begin() + static_cast<ptrdiff_t>(kept);
  std::nth_element(draws.begin(), limit, draws.end());
  std::erase_if(features, [&](size_t feature) { return random.bits(feature) >= *limit; });
  return features;
}

std::vector<uint8_t> allowed_features(const TreeSettings& settings, size_t count,
                                      const std::vector<size_t>& of_tree,
                                      const std::vector<size_t>& path, Random random) {
  if (settings.interactions.empty() && settings.colsample_bynode == 1) return {};
  std::vector<uint8_t> mask(count, settings.interactions.empty() ? 1 : 0);
  for (const std::vector<size_t>& group : settings.interactions) {
    const auto in_group = [&](size_t f) {
      return std::binary_search(group.begin(), group.end(), f);
    };
    if (!std::all_of(path.begin(), path.end(), in_group)) continue;
    for (const size_t feature : group) mask[feature] = 1;
  }
  std::vector<size_t> features = of_tree;
  std::erase_if(features, [&](size_t feature) { return mask[feature] == 0; });
  mask.assign(count, 0);
  for (const size_t feature : draw_features(std::move(features), settings.colsample_bynode, random))
    mask[feature] = 1;
  return mask;
}

}  // namespace gradfold
