#include "loss/scales.h"

#include <algorithm>
#include <cmath>

#include "core/exact_sum.h"
#include "core/portable_math.h"
#include "loss/objective.h"

namespace gradfold {

double snap_to_one(double size) { return size >= 1.0 / 16 && size <= 16 ? 1 : size; }

double typical_size(std::span<const double> values, const Workers& workers) {
  ExactMean logs;
  for (const double value : values) {
    if (value > 0) logs.add(portable_log(std::max(value, 1e-300)), 1);
  }
  logs = workers.merged(logs);
  return logs.weights.value() > 0 ? portable_exp(logs.value()) : 1;
}

std::vector<kernels::Keyed> pooled_targets(const Targets& targets, size_t output) {
  const double* values = targets.column(output);
  const size_t rows = targets.rows();
  const bool has_offsets = targets.offsets.size() >= (output + 1) * rows;
  std::vector<kernels::Keyed> items(rows);
  for (size_t row = 0; row < rows; ++row) {
    items[row] = {targets.weight(row),
                  values[row] - (has_offsets ? targets.offsets[output * rows + row] : 0)};
  }
  return targets.workers.pool(std::move(items));
}

Targets signed_roots(Targets targets) {
  targets.kept_whole.reset();
  for (double& value : targets.values) value = std::copysign(std::sqrt(std::fabs(value)), value);
  return targets;
}

double robust_spread(const Targets& targets) {
  constexpr double kDeviationsPerMedian = 1.4826;  // for a normal distribution
  const bool unweighted = !targets.is_weighted();
  double least = HUGE_VAL;
  for (size_t column = 0; column < targets.columns; ++column) {
    std::vector<kernels::Keyed> items = pooled_targets(targets, column);
    const double median = weighted_quantile(items, 0.5, unweighted);
    for (kernels::Keyed& item : items) item.key = std::fabs(item.key - median);
    std::erase_if(items, [](const kernels::Keyed& item) { return item.key == 0; });
    if (!items.empty()) least = std::min(least, weighted_quantile(items, 0.5, unweighted));
  }
  return least < HUGE_VAL ? kDeviationsPerMedian * least : 1;
}

}  // namespace gradfold
