// Conformal intervals, from the errors of a regression on rows that it did not train on.
#pragma once

#include <span>
#include <vector>

namespace gradfold {

// Rows are put in bands by their predictions, so that intervals are wide where errors are.
struct HeldOutErrors {
  HeldOutErrors() = default;
  HeldOutErrors(std::span<const double> predictions, std::span<const double> targets);

  // Throws unless the bands fit the edges, and every number is finite and in order.
  void check() const;

  // Returns (rows, 2): the ends of intervals that each miss on either side with a chance of at most
  // half of 1 − coverage. Throws if there are too few errors for that.
  std::vector<double> intervals(std::span<const double> predictions, double coverage) const;

  std::vector<double> edges;               // a prediction from edge b on is in band b + 1
  std::vector<std::vector<double>> bands;  // target − prediction, ascending; none if not measured
};

}  // namespace gradfold
