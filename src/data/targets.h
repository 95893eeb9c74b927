#pragma once

#include <optional>
#include <vector>

#include "data/column.h"
#include "data/schema.h"
#include "gradfold/context.h"

namespace gradfold {

// Gradients are held as floats, which the product of a target and a weight must fit.
inline constexpr double kLargestTarget = 1e18;

struct TargetColumns {
  size_t target = 0;
  std::optional<size_t> weight;

  std::vector<size_t> indices() const {
    return weight ? std::vector{target, *weight} : std::vector{target};
  }
};

// The columns that the options `target` and `weight` name. `usual_target` stands in for the first.
TargetColumns find_target_columns(const Table& table, const Options& options,
                                  const std::string& usual_target = "");

struct Targets {
  std::vector<double> values;   // numbers, or class codes
  std::vector<double> weights;  // above 0; empty if all are 1

  size_t rows() const { return values.size(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

// The rows that have a target and a weight above 0. A missing target is left out of a file, with
// a note, and is an error in a table that the caller built. So is a bad weight in either.
RowSet usable_rows(const Context& context, const Table& table, TargetColumns columns);

// `rows` come from usable_rows. A label outside the target's classes is an error.
Targets read_targets(const Table& table, TargetColumns columns, const Field& target,
                     const RowSet& rows);

}  // namespace gradfold
