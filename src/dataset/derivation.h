// The features that an automatic fit derives.
#pragma once

#include <vector>

#include "dataset/targets.h"
#include "table/field_reader.h"

namespace gradfold {

inline constexpr size_t kFewestRowsToHoldOut = 50;

// Adds calendar features for timestamps, and lookups for features with many categories, whose
// tables TargetStatistics fills. Returns which features the trees should not split on themselves.
// `monotone` holds the constraints by feature, or is empty.
std::vector<bool> derive_features(const Context& context, const LabelledRows& set,
                                  const std::vector<FeatureColumn>& features,
                                  const std::vector<int8_t>& monotone, Schema& schema);

// For each category of a feature with lookups: its fraction of the rows, and then smoothed means of
// the target, or of each of its first few classes or columns.
class TargetStatistics {
 public:
  TargetStatistics(const Schema& schema, const LabelledRows& set, uint64_t seed);

  const std::vector<Derived>& derived() const { return derived_; }

  // Points the readers of derived features at these statistics. In their `own_table`, a row that
  // they came from gets the mean of those before it in a random order, so it never sees its own
  // target.
  void attach(std::vector<FieldReader>& readers, bool own_table) const;

 private:
  std::vector<Derived> derived_;
  std::vector<std::vector<double>> own_values_;  // (derived features, the table's rows); means only
};

}  // namespace gradfold
