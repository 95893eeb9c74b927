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

  // Points the readers of derived features at these statistics.
  void attach(std::vector<FieldReader>& readers) const;
  // Changes attached readers of `all` so that no row sees its own target. The rows that the
  // statistics came from, at the positions `own`, get the mean of those before them in a random
  // order.
  void hide_own_targets(std::vector<FieldReader>& readers, const RowSet& all, const RowSet& own);

 private:
  std::vector<Derived> derived_;
  std::vector<std::vector<double>> own_values_;  // by derived feature; empty but for means
};

}  // namespace gradfold
