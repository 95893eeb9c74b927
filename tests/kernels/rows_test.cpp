// The kernels that order, rank and move rows.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/partition.h"
#include "kernels/ranks.h"
#include "kernels/sort.h"
#include "kernels/transpose.h"
#include "support/checks.h"

namespace gradfold::kernels {
namespace {

using testing::for_each_target;
using testing::random_values;

template <class Bin>
void check_partition(size_t count, uint16_t top_bin, std::mt19937& random) {
  auto bins = random_values<Bin>(random, 3000, 0, top_bin);
  std::fill_n(bins.begin(), 40, 0);
  std::fill_n(bins.begin() + 40, 40, top_bin);
  const auto table = random_values<uint8_t>(random, top_bin + 1, 0, 1);
  const auto middle = static_cast<uint16_t>(1 + random() % top_bin);
  for (const BinRule rule : {BinRule{middle, false}, BinRule{middle, true}, BinRule{top_bin, false},
                             BinRule{.goes_right = table.data()}}) {
    // The rows are consecutive under one of the rules.
    std::vector<uint16_t> rows(bins.size());
    std::iota(rows.begin(), rows.end(), 0);
    if (!rule.missing_left) std::ranges::shuffle(rows, random);
    rows.erase(rows.begin(), rows.end() - static_cast<ptrdiff_t>(count));
    std::ranges::sort(rows);
    auto expected = rows;
    const auto lefts = std::stable_partition(expected.begin(), expected.end(), [&](uint16_t row) {
      if (rule.goes_right != nullptr) return table[bins[row]] == 0;
      return bins[row] == 0 ? rule.missing_left : bins[row] <= rule.last_left;
    });
    std::vector<uint16_t> scratch(partition_scratch(count));
    ASSERT_EQ(partition_rows(rows, bins.data(), rule, scratch.data()), lefts - expected.begin());
    ASSERT_EQ(rows, expected);
  }
}

// Otherwise these tests would pass on the portable code alone.
TEST(Targets, IncludeOneWithVectors) {
  EXPECT_NE(hwy::SupportedTargets() & HWY_TARGETS & ~(HWY_SCALAR | HWY_EMU128), 0);
}

TEST(Partition, EqualsAStablePartition) {
  for_each_target([] {
    std::mt19937 random(1);
    for (const size_t count : {0, 1, 7, 8, 9, 16, 31, 1000}) {
      check_partition<uint8_t>(count, 255, random);
      check_partition<uint16_t>(count, 65535, random);
    }
  });
}

TEST(Ranks, EqualALowerBound) {
  for_each_target([] {
    std::mt19937 random(2);
    for (const int count : {0, 1, 2, 15, 16, 17, 254, 255, 256, 1000, 4095, 4096, 65534}) {
      std::vector<double> edges(count);
      for (int i = 0; i < count; ++i) edges[i] = 2 * i - count;
      auto values = random_values<double>(random, 99, -count - 2, count + 2);
      values.insert(values.begin(), {NAN, HUGE_VAL, -HUGE_VAL});
      values.push_back(NAN);
      std::vector<uint16_t> ranks(values.size());
      EdgeSearch(edges).rank(values, ranks.data());
      for (size_t i = 0; i < values.size(); ++i) {
        const auto below = std::lower_bound(edges.begin(), edges.end(), values[i]) - edges.begin();
        ASSERT_EQ(ranks[i], std::isnan(values[i]) ? 0 : below + 1)
            << values[i] << " among " << count;
      }
    }
  });
}

TEST(Transpose, EqualsThePlainLoop) {
  for_each_target([] {
    std::mt19937 random(3);
    for (const size_t count : {1, 15, 16, 17, 28}) {
      const auto bytes = random_values<uint8_t>(random, count * 60, 0, 255);
      std::vector<const uint8_t*> columns;
      for (size_t c = 0; c < count; ++c) columns.push_back(&bytes[c * 60]);
      std::vector<uint8_t> panel(size_t{60} * 32);
      columns_to_rows(columns, 3, 57, 32, panel.data());
      for (size_t row = 0; row < 60; ++row) {
        for (size_t c = 0; c < count; ++c)
          ASSERT_EQ(panel[row * 32 + c], row < 3 ? 0 : columns[c][row]);
      }
    }
  });
}

TEST(Sort, EqualsTheStandardSort) {
  for_each_target([] {
    std::mt19937 random(4);
    auto keys = random_values<double>(random, 3000, -50, 50);
    keys.insert(keys.end(), {HUGE_VAL, -0.0, -HUGE_VAL, 5e-324});
    std::vector<Keyed> items;
    std::vector<std::pair<double, double>> pairs;
    for (const double key : keys) {
      items.push_back({.value = static_cast<double>(random() % 9) - 4, .key = key});
      pairs.emplace_back(key, items.back().value);
    }
    std::sort(pairs.begin(), pairs.end());
    sort_values(keys);
    sort_keyed(items);
    for (size_t i = 0; i < pairs.size(); ++i) {
      ASSERT_EQ(keys[i], pairs[i].first);
      ASSERT_EQ(std::pair(items[i].key, items[i].value), pairs[i]);
    }
  });
}

}  // namespace
}  // namespace gradfold::kernels
