#include "trees/boost/row_sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/parallel.h"

namespace gradfold {
namespace {

constexpr size_t kSampleSliceRows = 8192;
constexpr size_t kMostRanked = 65536;

float importance(const RowArrays& arrays, size_t row) {
  float sum = 0;
  for (size_t at = row; at < arrays.outputs * arrays.rows; at += arrays.rows)
    sum += std::fabs(arrays.gradients[at] * arrays.hessians[at]);
  return std::isnan(sum) ? HUGE_VALF : sum;
}

std::array<double, 2> chances_by_class(const TreeSpec& options) {
  return {options.neg_bagging_fraction.value_or(1), options.pos_bagging_fraction.value_or(1)};
}

}  // namespace

bool samples_by_class(const TreeSpec& options) {
  return std::ranges::min(chances_by_class(options)) < 1;
}

double fraction_by_class(const TreeSpec& options, const Targets& targets) {
  const auto [negative, positive] = chances_by_class(options);
  const size_t positives = targets.workers.sum(std::ranges::count(targets.values, 1.0));
  return std::lerp(negative, positive,
                   static_cast<double>(positives) / static_cast<double>(targets.all_rows()));
}

void draw_rows(const Context& context, const TreeSettings& settings, size_t draw, RowArrays arrays,
               const Targets& targets) {
  const Random random(settings.seed, Purpose::kRowSample, draw);
  const auto mark = [&](auto is_drawn) {
    for_each_slice(context, arrays.rows, kSampleSliceRows, [&](Range slice, size_t) {
      uint8_t* __restrict drawn = arrays.in_sample;
      targets.workers.for_each_part(slice, [=](Range run, size_t shift) {
        for (size_t row = run.begin; row < run.end; ++row)
          drawn[row] = is_drawn(row, row + shift) ? 1 : 0;
      });
    });
  };
  const double rate = settings.subsample;
  if (samples_by_class(settings)) {
    const std::array<double, 2> chances = chances_by_class(settings);
    const double* classes = targets.values.data();
    mark([=](size_t row, size_t place) {
      return random.uniform(place) < chances[classes[row] == 1 ? 1 : 0];
    });
  } else if (settings.bagging_by_query.value_or(false)) {
    const uint32_t* groups = targets.whole().groups.of_row.data();
    mark([=](size_t, size_t place) { return random.uniform(groups[place]) < rate; });
  } else {
    mark([=](size_t, size_t place) { return random.uniform(place) < rate; });
  }
}

void draw_rows_by_gradient(const Context& context, const TreeSettings& settings, size_t round,
                           RowArrays arrays, const Workers& workers) {
  const Random random(settings.seed, Purpose::kRowSample, round);
  // The threshold is a quantile of a sample, one row from each stretch of the table. Any threshold
  // leaves the sums unbiased.
  const size_t all_rows = workers.all_rows(arrays.rows);
  const size_t stretch = ceil_div(all_rows, kMostRanked);
  std::vector<float> ranked;
  const Random picker = random.branch(0);
  workers.for_each_part({0, arrays.rows}, [&](Range run, size_t shift) {
    for (size_t i = (run.begin + shift) / stretch;
         i < std::min(all_rows / stretch, ceil_div(run.end + shift, stretch)); ++i) {
      const size_t row = i * stretch + picker.bits(i) % stretch - shift;
      if (row - run.begin < run.size()) ranked.push_back(importance(arrays, row));
    }
  });
  ranked = workers.pool(std::move(ranked));
  const auto threshold =
      ranked.begin() +
      static_cast<ptrdiff_t>(settings.top_rate * static_cast<double>(ranked.size() - 1));
  std::nth_element(ranked.begin(), threshold, ranked.end(), std::greater<>());

  const double chance = std::min(1.0, settings.other_rate / (1 - settings.top_rate));
  const auto factor = static_cast<float>(1 / chance);
  const auto draw = [&](Range run, size_t shift) {
    for (size_t row = run.begin; row < run.end; ++row) {
      const bool top = importance(arrays, row) > *threshold;
      arrays.in_sample[row] = top || random.uniform(row + shift) < chance ? 1 : 0;
      for (size_t at = row; !top && at < arrays.outputs * arrays.rows; at += arrays.rows) {
        arrays.gradients[at] *= factor;
        arrays.hessians[at] *= factor;
      }
    }
  };
  for_each_slice(context, arrays.rows, kSampleSliceRows,
                 [&](Range slice, size_t) { workers.for_each_part(slice, draw); });
}

}  // namespace gradfold
