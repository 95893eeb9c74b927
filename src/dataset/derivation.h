// The features that an automatic fit derives.
#pragma once

#include <vector>

#include "table/field_reader.h"
#include "train/labelled.h"

namespace gradfold {

// Adds calendar features for timestamps, and lookups for features with many categories, whose
// tables TargetStatistics fills. Returns which features the trees should not split on themselves.
std::vector<bool> derive_features(const Context& context, const Problem& problem,
                                  const FitSpec& options, Schema& schema);

// For each category of a feature with lookups: its share of the rows, and then smoothed means of
// the target, or of each of its first few classes or columns.
class TargetStatistics {
 public:
  TargetStatistics(const Schema& schema, const LabelledRows& set, uint64_t seed);

  const std::vector<Derived>& derived() const { return derived_; }

  // Points the readers of derived features at these statistics. For the rows that they came from,
  // a row's mean is of those before it in a random order, so it never sees its own target.
  void attach(std::vector<FieldReader>& readers, bool of_own_rows) const;

 private:
  std::vector<Derived> derived_;
  std::vector<std::vector<double>> own_values_;  // by derived feature; empty but for means
};

}  // namespace gradfold
