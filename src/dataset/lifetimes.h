// Targets that are times until an event, which for some rows is only known to lie within bounds.
#pragma once

#include <cmath>

#include "dataset/targets.h"

namespace gradfold {

struct Lifetime {
  double lower;
  double upper;  // infinite for a right-censored row, whose event had not come by `lower`

  bool has_ended() const { return std::isfinite(upper); }
  // The time of the censoring or the event, for which the middle of its bounds stands in.
  double time() const { return has_ended() ? (lower + upper) / 2 : lower; }
};

// `targets` has one column of times, negative if right-censored; or a time and a flag for the
// event; or those two and an upper bound.
inline Lifetime lifetime_of(const Targets& targets, size_t row) {
  const double first = targets.values[row];
  const bool has_ended = targets.columns == 1 ? first > 0 : targets.column(1)[row] != 0;
  if (!has_ended) return {std::fabs(first), HUGE_VAL};
  return {first, targets.columns == 3 ? targets.column(2)[row] : first};
}

// Checks the one or two columns that the user gave, and turns them into a time, a flag for the
// event and, for kBoundedTime, an upper bound. All are finite, so their means make features.
void to_lifetimes(const Table& table, const RowSet& rows, TargetRange::Form form, Targets& targets);

// Throws if every worker's rows are all censored.
void require_events(const Targets& targets);

}  // namespace gradfold
