// The features that an automatic fit derives.
#pragma once

#include <vector>

#include "dataset/targets.h"

namespace gradfold {

inline constexpr size_t kFewestRowsToHoldOut = 50;

// "id", "user_id", "RowID", "index", "Unnamed: 0" and the like.
bool is_identifier_name(const std::string& name);

// Adds calendar features for timestamps, lookups for features with many categories and scores for
// text, whose tables TargetStatistics fills; or, for a fit that `stays_plain`, nothing. Returns
// which features the trees should not split on themselves. `monotone` holds the constraints by
// feature, or is empty.
std::vector<bool> derive_features(const Context& context, const LabelledRows& set,
                                  const std::vector<FeatureColumn>& features,
                                  const std::vector<int8_t>& monotone, bool stays_plain,
                                  Schema& schema);

}  // namespace gradfold
