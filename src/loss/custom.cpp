#include "loss/custom.h"

#include <cmath>

#include "core/fail.h"

namespace gradfold {
namespace {

// From (planes, rows) to (rows, planes).
std::vector<double> by_row(const double* values, size_t planes, size_t rows) {
  std::vector<double> turned(planes * rows);
  for (size_t plane = 0; plane < planes; ++plane) {
    for (size_t row = 0; row < rows; ++row) turned[row * planes + plane] = *values++;
  }
  return turned;
}

}  // namespace

void custom_gradients(const Custom& custom, const Targets& targets, size_t scores,
                      GradientArrays arrays) {
  const size_t rows = targets.rows();
  std::vector<double> gradients(rows * scores);
  std::vector<double> hessians(rows * scores);
  custom.loss({rows, by_row(targets.values.data(), targets.columns, rows),
               by_row(arrays.scores, scores, rows), targets.weights, targets.groups.of_row},
              gradients, hessians);
  constexpr double kLargest = 1e38;  // within the range of a float
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!(std::fabs(gradients[i]) < kLargest && hessians[i] >= 0 && hessians[i] < kLargest)) {
      fail(
          "the custom loss gave row {} the gradient {} and the hessian {}; both must be finite, "
          "and the hessian not negative",
          i / scores, gradients[i], hessians[i]);
    }
    arrays.gradients[i % scores * rows + i / scores] = static_cast<float>(gradients[i]);
    arrays.hessians[i % scores * rows + i / scores] = static_cast<float>(hessians[i]);
  }
}

std::vector<Score> custom_metrics(const Custom& custom, const std::string& set,
                                  const Targets& targets, std::span<const double> predictions) {
  const size_t rows = targets.rows();
  std::vector<Score> scores =
      custom.metrics({rows, by_row(targets.values.data(), targets.columns, rows), predictions,
                      targets.weights, targets.groups.of_row});
  for (Score& score : scores) score.set = set;
  return scores;
}

}  // namespace gradfold
