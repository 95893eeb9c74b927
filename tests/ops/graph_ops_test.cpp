// Softmax within segments and sums over edges, against plain loops and finite differences.
#include "ops/graph_ops.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/checks.h"

namespace gradfold::ops {
namespace {

using testing::random_values;
using Doubles = std::vector<double>;

// Seeded ids, of which segment 1 has more than half and segment 0 none, and their grouping.
struct Entries {
  Entries(std::mt19937& random, size_t count, size_t segment_count, bool sorted)
      : ids(random_values<int32_t>(random, count, 1, static_cast<int64_t>(segment_count) - 1)),
        offsets(segment_count + 1) {
    for (int32_t& id : ids) id = random() % 2 == 0 ? 1 : id;
    if (sorted) std::ranges::sort(ids);
    for (const int32_t id : ids) ++offsets[id + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    positions.resize(sorted ? 0 : count);
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, {}, [&](uint32_t entry) { return ids[entry]; });
  }

  GroupedEntries grouped() const { return {offsets, positions}; }

  std::vector<int32_t> ids;
  std::vector<uint64_t> offsets;
  std::vector<uint32_t> positions;
};

Doubles eighths(std::mt19937& random, size_t count) {
  Doubles values = random_values<double>(random, count, -24, 24);
  for (double& value : values) value /= 8;
  return values;
}

template <class T>
std::vector<T> as(const Doubles& values) {
  return {values.begin(), values.end()};
}

template <class T>
void expect_close(const std::vector<T>& found, const Doubles& wanted, double ulps) {
  const double error = ulps * std::numeric_limits<T>::epsilon();
  for (size_t i = 0; i < wanted.size(); ++i)
    ASSERT_NEAR(found[i], wanted[i], error * (1 + std::fabs(wanted[i]))) << i;
}

// Gives each value the sum of its segment's column.
Doubles totals(const Entries& entries, const Doubles& values, size_t width) {
  Doubles sums(entries.offsets.size() * width);
  Doubles spread(values.size());
  const auto cell = [&](size_t i) { return entries.ids[i / width] * width + i % width; };
  for (size_t i = 0; i < values.size(); ++i) sums[cell(i)] += values[i];
  for (size_t i = 0; i < values.size(); ++i) spread[i] = sums[cell(i)];
  return spread;
}

Doubles plain_softmax(const Entries& entries, Doubles values, size_t width, bool logs) {
  for (double& value : values) value = std::exp(value);
  const Doubles sums = totals(entries, values, width);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = logs ? std::log(values[i] / sums[i]) : values[i] / sums[i];
  return values;
}

template <class T>
std::vector<T> softmax_of(const Entries& entries, const std::vector<T>& values, size_t width,
                          bool logs, const std::vector<T>& gradient = {}, int threads = 1) {
  std::vector<T> out(values.size(), 99);
  // Half of the widths bring their grouping.
  const auto known = width % 4 < 2 ? std::nullopt : std::optional(entries.grouped());
  segment_softmax<T>(Context(threads),
                     {entries.ids,
                      entries.offsets.size() - 1,
                      known,
                      {values.data(), entries.ids.size(), width},
                      logs},
                     gradient, out);
  return out;
}

template <class T>
void check_softmax(size_t width, bool sorted, bool logs, size_t segments = 300) {
  std::mt19937 random(width);
  // Segment 1 is then cut into pieces.
  const Entries entries(random, (width <= 8 && width > 1 ? 20000 : 150000) / width, segments,
                        sorted);
  const Doubles values = eighths(random, entries.ids.size() * width);
  const Doubles gradient = eighths(random, values.size());
  const Doubles result = plain_softmax(entries, values, width, logs);
  Doubles wanted = gradient;
  for (size_t i = 0; !logs && i < wanted.size(); ++i) wanted[i] *= result[i];
  const Doubles sums = totals(entries, wanted, width);
  for (size_t i = 0; i < wanted.size(); ++i)
    wanted[i] -= sums[i] * (logs ? std::exp(result[i]) : result[i]);
  testing::for_each_target([&] {
    expect_close(softmax_of(entries, as<T>(values), width, logs), result, 100);
    expect_close(softmax_of(entries, as<T>(result), width, logs, as<T>(gradient)), wanted, 100);
  });
  EXPECT_TRUE(softmax_of<T>(entries, as<T>(values), width, logs, {}, 3) ==
              softmax_of(entries, as<T>(values), width, logs));
}

TEST(SegmentSoftmax, EqualsThePlainLoop) {
  for (const size_t width : {1, 2, 3, 4, 8, 19}) {
    SCOPED_TRACE(width);
    check_softmax<float>(width, true, false);
    check_softmax<float>(width, false, true);
    check_softmax<double>(width, false, false);
    check_softmax<float>(width, false, false, 1'100'000 / width);  // too many for tables
  }
}

TEST(SegmentSoftmax, ItsGradientIsTheFiniteDifference) {
  std::mt19937 random(1);
  const Entries entries(random, 12, 4, false);
  const Doubles values = eighths(random, 24);
  const Doubles upstream = eighths(random, 24);
  for (const bool logs : {false, true}) {
    const auto loss = [&](size_t place, double nudge) {
      Doubles moved = values;
      moved[place] += nudge;
      const Doubles out = softmax_of(entries, moved, 2, logs);
      return std::inner_product(out.begin(), out.end(), upstream.begin(), 0.0);
    };
    const Doubles found =
        softmax_of(entries, softmax_of(entries, values, 2, logs), 2, logs, upstream);
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_NEAR(found[i], (loss(i, 1e-5) - loss(i, -1e-5)) / 2e-5, 1e-7);
  }
}

TEST(SegmentSoftmax, InfinitiesAndNanStayInTheirSegments) {
  std::mt19937 random(1);
  Entries entries(random, 8, 5, true);
  const std::vector<float> values{-INFINITY, -1e30F, NAN, 1, -INFINITY, -INFINITY, 1e30F, 1e30F};
  testing::for_each_target([&] {
    for (const int choice : {0, 1, 2, 3}) {
      const bool logs = choice % 2 == 1;
      entries.ids =
          choice < 2 ? std::vector{0, 0, 1, 1, 2, 2, 3, 3} : std::vector{4, 4, 1, 1, 2, 2, 0, 0};
      std::vector<float> out = softmax_of(entries, values, 1, logs);
      for (float& value : out) value = std::isnan(value) ? -1 : logs ? std::exp(value) : value;
      expect_close(out, {0, 1, -1, -1, -1, -1, 0.5, 0.5}, 4);
    }
  });
}

// Sums of eighths are exact, and as the sums are linear the dots are their finite differences.
template <class T>
void check_edges(size_t heads, size_t head_width, bool sorted) {
  constexpr size_t kRows = 30;
  constexpr size_t kSegments = 50;
  std::mt19937 random(head_width);
  const size_t width = heads * head_width;
  const Entries entries(random, 5 * task_length(width) / 2, kSegments, sorted);
  const size_t count = entries.ids.size();
  const auto rows = random_values<int32_t>(random, count, 0, kRows - 1);
  const std::vector<T> values = as<T>(eighths(random, kRows * width));
  const std::vector<T> weights = as<T>(eighths(random, count * heads));
  const std::vector<T> own = as<T>(eighths(random, kSegments * width));
  std::vector<T> sums(own.size());
  std::vector<T> dots(weights.size());
  for (size_t slot = 0; slot < count; ++slot) {
    const size_t entry = sorted ? slot : entries.positions[slot];
    for (size_t column = 0; column < width; ++column) {
      const T value = values[rows[slot] * width + column];
      const size_t part = entry * heads + column / head_width;
      sums[entries.ids[entry] * width + column] += value * weights[part];
      dots[part] += value * own[entries.ids[entry] * width + column];
    }
  }
  const WeightedEdges<T> edges{
      entries.grouped(), rows, {values.data(), kRows, width}, {weights.data(), count, heads}};
  testing::for_each_target([&] {
    std::vector<T> out(sums.size(), 99);
    std::vector<T> products(dots.size(), 99);
    sum_edges<T>(Context(1), edges, out);
    EXPECT_TRUE(out == sums);
    sum_edges<T>(Context(3), edges, out, own, products);
    EXPECT_TRUE(out == sums && products == dots);
  });
}

TEST(EdgeSums, EqualThePlainLoop) {
  for (const size_t head_width : {1, 7, 16, 39, 135}) {
    SCOPED_TRACE(head_width);
    check_edges<float>(1, head_width, true);
    check_edges<float>(3, head_width, false);
    check_edges<double>(2, head_width, false);
  }
}

TEST(EdgeSums, BadListsAreRefusedBeforeAnythingIsWritten) {
  const std::vector<uint64_t> offsets{0, 2};
  const std::vector<float> values{1, 2};
  std::vector<float> out{99};
  const auto run = [&](const std::vector<uint32_t>& order, const std::vector<int32_t>& rows) {
    sum_edges<float>(Context(1), {{offsets, order}, rows, {values.data(), 2, 1}}, out);
  };
  EXPECT_FAILS(run({}, {0, 2}), "sources[1] is 2, outside the range [0, 2)");
  EXPECT_FAILS(run({5, 0}, {0, 1}), "order[0] is 5");
  EXPECT_FAILS(run({}, {0, 1, 1}), "is of 2 entries, but there are 3");
  EXPECT_EQ(out[0], 99);
}

}  // namespace
}  // namespace gradfold::ops
