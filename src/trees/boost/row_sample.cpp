#include "trees/boost/row_sample.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/exact_sum.h"
#include "core/parallel.h"
#include "kernels/sampling.h"

namespace gradfold {
namespace {

constexpr size_t kSampleSliceRows = 8192;
constexpr size_t kMostRanked = 65536;
constexpr size_t kMostSized = 2048;
// A leaf's usual step, as a fraction of the mean size of a gradient over that of a hessian.
constexpr double kLeafStep = 0.2;

float importance(const RowArrays& arrays, size_t row) {
  float sum = 0;
  for (size_t at = row; at < arrays.outputs * arrays.rows; at += arrays.rows)
    sum += std::fabs(arrays.gradients[at] * arrays.hessians[at]);
  return std::isnan(sum) ? HUGE_VALF : sum;
}

// Describes one row from each of up to `most` stretches of all workers' rows, in no fixed order. A
// threshold is chosen from such a sample, since any threshold leaves the sums unbiased.
template <class Describe>
auto spread_sample(Random random, size_t most, size_t rows, const Workers& workers,
                   const Describe& describe) {
  const size_t all_rows = workers.all_rows(rows);
  const size_t stretch = ceil_div(all_rows, most);
  std::vector<decltype(describe(size_t{0}))> sample;
  workers.for_each_part({0, rows}, [&](Range run, size_t shift) {
    for (size_t i = (run.begin + shift) / stretch;
         i < std::min(all_rows / stretch, ceil_div(run.end + shift, stretch)); ++i) {
      const size_t row = i * stretch + random.bits(i) % stretch - shift;
      if (row - run.begin < run.size()) sample.push_back(describe(row));
    }
  });
  return workers.pool(std::move(sample));
}

// The lengths of a row's vectors of gradients and of hessians.
struct RowSize {
  double gradient = 0;
  double hessian = 0;
};

RowSize size_of(const RowArrays& arrays, size_t row) {
  RowSize squares;
  for (size_t at = row; at < arrays.outputs * arrays.rows; at += arrays.rows) {
    squares.gradient += double{arrays.gradients[at]} * arrays.gradients[at];
    squares.hessian += double{arrays.hessians[at]} * arrays.hessians[at];
  }
  return {std::sqrt(squares.gradient), std::sqrt(squares.hessian)};
}

// A row's size is sqrt(g² + (c × h)²), where c stands for a leaf's step, and its chance is that
// over a threshold, up to 1. This finds the threshold at which `rate` of the rows are drawn, from a
// histogram of the sizes, which is free of their order.
kernels::ChanceFactors chance_factors(const std::vector<RowSize>& sample, double rate) {
  constexpr int kDroppedBits = 20;  // of a float, which leaves 8 buckets for each power of two
  constexpr size_t kBuckets = size_t{255} << (23 - kDroppedBits);
  constexpr double kLargest = 1e38;
  ExactSum gradients;
  ExactSum hessians;
  for (const RowSize& row : sample) {
    gradients.add(row.gradient);
    hessians.add(row.hessian);
  }
  const double unit = gradients.value();
  if (!std::isnormal(unit) || !std::isfinite(hessians.value())) return {HUGE_VALF, HUGE_VALF};
  const double per_hessian = hessians.value() > 0 ? kLeafStep / hessians.value() : 0;
  std::array<uint32_t, kBuckets> counts{};
  for (const RowSize& row : sample) {
    const double gradient = row.gradient / unit;
    const double hessian = row.hessian * per_hessian;
    const auto size = static_cast<float>(std::sqrt(gradient * gradient + hessian * hessian));
    ++counts[std::bit_cast<uint32_t>(size) >> kDroppedBits];
  }
  // Going up, `below` sums the sizes under the threshold, and `above` counts the rows that are
  // sure.
  const double wanted = rate * static_cast<double>(sample.size());
  auto above = static_cast<double>(sample.size() - counts[0]);
  double below = 0;
  for (uint32_t bucket = 1; bucket < kBuckets; ++bucket) {
    if (counts[bucket] == 0) continue;
    const double size = std::bit_cast<float>((2 * bucket + 1) << (kDroppedBits - 1));
    if (below + above * size <= wanted * size) break;
    below += counts[bucket] * size;
    above -= counts[bucket];
  }
  const double per_size = below > 0 ? (wanted - above) / below : kLargest;
  return {static_cast<float>(std::min(per_size / unit, kLargest)),
          static_cast<float>(std::min(per_size * per_hessian, kLargest))};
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
  std::vector<float> ranked = spread_sample(random.branch(0), kMostRanked, arrays.rows, workers,
                                            [&](size_t row) { return importance(arrays, row); });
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

size_t draw_rows_by_size(const Context& context, const TreeSettings& settings, size_t round,
                         RowArrays arrays, const Workers& workers) {
  using kernels::kSampleTile;
  const Random random(settings.seed, Purpose::kRowSample, round);
  const kernels::ChanceFactors factors =
      settings.subsample < 1
          ? chance_factors(spread_sample(random.branch(0), kMostSized, arrays.rows, workers,
                                         [&](size_t row) { return size_of(arrays, row); }),
                           settings.subsample)
          : kernels::ChanceFactors{HUGE_VALF, HUGE_VALF};
  std::atomic<size_t> drawn = 0;
  const auto draw = [&](Range run, size_t shift) {
    size_t kept = 0;
    for (size_t first = run.begin; first < run.end; first += kSampleTile) {
      // Four rows share the bits of a draw.
      const size_t place = first + shift;
      std::array<uint16_t, kSampleTile + 4> draws;
      for (size_t at = 0; at < draws.size(); at += 4) {
        const uint64_t bits = random.bits((place + at) / 4);
        std::memcpy(&draws[at], &bits, sizeof bits);
      }
      kept += kernels::sample_by_size(
          {arrays.gradients + first, arrays.hessians + first,
           std::min(kSampleTile, run.end - first), arrays.outputs, arrays.rows},
          factors, &draws[place % 4], arrays.in_sample + first);
    }
    drawn += kept;
  };
  for_each_slice(context, arrays.rows, kSampleSliceRows,
                 [&](Range slice, size_t) { workers.for_each_part(slice, draw); });
  return workers.sum(drawn);
}

}  // namespace gradfold
