#pragma once

#include <vector>

#include "core/random.h"
#include "trees/growth/feature_search.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// `facts`, which are by feature, with the factors of feature_contri.
std::vector<FeatureFacts> with_gain_factors(std::vector<FeatureFacts> facts,
                                            const TreeSettings& settings);

// A random `fraction` of the features, and at least one, ascending.
std::vector<size_t> draw_features(std::vector<size_t> features, double fraction, Random random);

// The features that a node may split on, as a mask over all `count`, or nothing if it may use any
// of the tree's. `path` holds those of the splits above it.
std::vector<uint8_t> allowed_features(const TreeSettings& settings, size_t count,
                                      const std::vector<size_t>& of_tree,
                                      const std::vector<size_t>& path, Random random);

}  // namespace gradfold
