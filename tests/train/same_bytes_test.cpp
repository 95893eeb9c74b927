#include <xxhash.h>

#include <cmath>
#include <thread>

#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

constexpr int64_t kFusingTargets = HWY_AVX2 | HWY_AVX3 | HWY_NEON;

uint64_t fingerprint(const Table& table, const Options& options, int threads) {
  const std::vector<std::byte> bytes = train(Context(threads), table, options).to_bytes();
  return XXH3_64bits(bytes.data(), bytes.size());
}

// `known` pins the bytes across compilers and processors. A change to training or to the file that
// is meant to alter them updates it.
void expect_same_bytes(const Recipe& recipe, const Options& given, uint64_t known) {
  const Table table = make_table(recipe);
  Options options = options_for(recipe, given);
  const uint64_t expected = fingerprint(table, options, 1);
  EXPECT_EQ(expected, known);
  for_each_target([&] { EXPECT_EQ(fingerprint(table, options, 2), expected); });
  for (const char* layout : {"rows", "columns"}) {
    for (const int threads : {1, 2, 3, 8}) {
      EXPECT_EQ(fingerprint(table, options.set("histogram_layout", layout), threads), expected)
          << threads << " threads, " << layout;
    }
  }
}

TEST(SameBytes, PackedCells) {
  expect_same_bytes({.rows = 70001, .classes = 2, .missing = 0.05, .categories = true},
                    {{"n_estimators", 4}, {"num_leaves", 100}}, 888828659501442230U);
}

TEST(SameBytes, CountedCellsAndAMaskedSample) {
  expect_same_bytes({.rows = 140001, .features = 5},
                    {{"n_estimators", 3}, {"subsample", 0.7}, {"reg_alpha", 1}},
                    4413262720055097303U);
}

TEST(SameBytes, FineCellsAndACompactSample) {
  expect_same_bytes(
      {.rows = 9000, .features = 60, .classes = 3, .categories = true, .weight_decades = 6},
      {{"n_estimators", 4}, {"subsample", 0.25}, {"subsample_freq", 2}, {"colsample_bytree", 0.6}},
      7619202713648101222U);
}

TEST(SameBytes, AnAutomaticFitOfTreesAlone) {
  expect_same_bytes({.rows = 600, .classes = 2, .weight_decades = 1},
                    {{"metric", "auc"}, {"effort", "fast"}}, 3190662935444049182U);
}

// Nets need a fused multiply-add to round alike, which the older vector targets lack.
TEST(SameBytes, ABlendWithNets) {
  const Table table = blending_table();
  const Options options{{"target", "y"}};
  EXPECT_FALSE(state_of(train(Context(2), table, options)).blend_nets.empty());
  const uint64_t expected = fingerprint(table, options, 1);
  EXPECT_EQ(fingerprint(table, options, 8), expected);
  if ((hwy::SupportedTargets() & kFusingTargets) != 0) {
    EXPECT_EQ(expected, 13296002718051827193U);
  }
  for_each_target([&] {
    if ((hwy::SupportedTargets() & kFusingTargets) == 0) return;
    EXPECT_EQ(fingerprint(table, options, 3), expected);
  });
}

TEST(SameBytes, VectorLeavesOnASampleByGradient) {
  expect_same_bytes({.rows = 20001, .classes = 5, .missing = 0.05, .categories = true},
                    {{"n_estimators", 4}, {"vector_leaves", true}, {"data_sample_strategy", "mvs"}},
                    8184255374376049464U);
}

// On 8 threads the second trial, and the second final run, go ahead of their turn.
TEST(SameBytes, WhereverAnAutomaticFitIsStopped) {
  const Recipe recipe{.rows = 600, .classes = 2};
  const Table table = make_table(recipe);
  const Options options = options_for(recipe, {{"max_depth", 30}});  // which leaves out the nets
  const auto stopped_after = [&](int threads, size_t reports) {
    Context context(threads);
    std::vector<std::pair<int, double>> seen;
    context.on_progress = [&](const Progress& progress) {
      seen.emplace_back(progress.step, progress.scores.empty() ? 0 : progress.scores[0].value);
      return seen.size() < reports;
    };
    const std::vector<std::byte> bytes = train(context, table, options).to_bytes();
    return std::pair(seen, bytes);
  };
  const auto whole = stopped_after(1, SIZE_MAX);
  EXPECT_EQ(stopped_after(8, SIZE_MAX), whole);
  size_t runs = 0;
  for (size_t report = 0; report < whole.first.size(); ++report) {
    if (whole.first[report].first != 3) continue;
    ++runs;
    EXPECT_EQ(stopped_after(8, report + 1), stopped_after(1, report + 1)) << "in run " << runs;
  }
  EXPECT_GE(runs, 3);
}

// Only the row-wise layout bundles, so the column-wise one checks it.
TEST(SameBytes, BundledIndicatorsAndTiedFeatures) {
  constexpr size_t kRows = 70000;
  std::mt19937 random(1);
  const auto kinds = random_values<double>(random, kRows, 0, 29);
  std::vector<std::pair<std::string, std::vector<double>>> columns{
      {"y", random_values<double>(random, kRows, 0, 1)}};
  for (int index = 0; index < 45; ++index) {
    auto values = random_values<double>(random, kRows, 0, index % 10 == 0 ? 100 : 3);
    for (size_t row = 0; row < kRows; ++row) {
      // Column 0 has many bins, and can make the same split as column 1.
      if (index < 30)
        values[row] = index == 0 ? kinds[row] == 1 ? -1 : values[row] : kinds[row] == index ? 1 : 0;
      if (index == 31 && values[row] == 0) values[row] = NAN;
      if (kinds[row] == 1 || (kinds[row] == 7 && row % 2 == 0)) columns[0].second[row] = 1;
    }
    columns.emplace_back(std::to_string(index), values);
  }
  const Table table = table_of(columns);
  for (const double fraction : {1.0, 0.5}) {
    Options options{{"target", "y"}, {"n_estimators", 3}, {"colsample_bytree", fraction}};
    const uint64_t expected = fingerprint(table, options.set("histogram_layout", "columns"), 1);
    for (const int threads : {1, 3})
      EXPECT_EQ(fingerprint(table, options.set("histogram_layout", "rows"), threads), expected);
  }
}

// A route fixes the columns that follow it, but for a few rows that a probe of the table may miss.
TEST(SameBytes, BundlesOfFeaturesThatFollowEachOtherInEveryFormatOfCell) {
  std::mt19937 random(2);
  for (const size_t rows : {9000, 70000}) {
    const auto routes = random_values<double>(random, rows, 0, 149);
    std::vector<std::pair<std::string, std::vector<double>>> columns{
        {"y", random_values<double>(random, rows, 0, 1)}};
    for (int index = 0; index < 70; ++index) {
      auto values = random_values<double>(random, rows, 0, index < 8 ? 11 : 400);
      for (size_t row = 0; row < rows && index % 4 == 0; ++row) {
        if (row % 701 != 1) values[row] = std::fmod(routes[row] * (index + 1), 13 + index);
        if (values[row] == 3 && row % 3 == 0) columns[0].second[row] = 1;
      }
      columns.emplace_back(std::to_string(index), values);
    }
    const Table table = table_of(columns);
    for (const char* objective : {"binary", "regression"}) {
      Options options{{"target", "y"}, {"objective", objective}, {"n_estimators", 2}};
      const uint64_t expected = fingerprint(table, options.set("histogram_layout", "columns"), 1);
      EXPECT_EQ(fingerprint(table, options.set("histogram_layout", "rows"), 3), expected);
    }
  }
}

TEST(SameBytes, HoweverTheRowsAreCut) {
  const Recipe recipe{
      .rows = 6000, .classes = 2, .missing = 0.1, .categories = true, .weight_decades = 1};
  const Table table = make_table(recipe);
  const Options options = options_for(recipe, {{"n_estimators", 5}, {"subsample", 0.5}});
  const uint64_t expected = fingerprint(table, options, 1);
  const std::string text = as_csv(table);
  std::mt19937 random(1);
  for (int trial = 0; trial < 6; ++trial) {
    const size_t piece_bytes = 1 + random() % (size_t{30} << (2 * trial));
    EXPECT_EQ(fingerprint(parse_csv(Context(3), "t.csv", text, {}, piece_bytes), options, 2),
              expected);
  }
}

TEST(SameBytes, TwoJobsAtOnceAndAnotherSeed) {
  const Recipe recipe;
  const Table table = make_table(recipe);
  Options options = options_for(recipe, {{"n_estimators", 20}, {"subsample", 0.5}});
  const uint64_t expected = fingerprint(table, options, 1);
  std::thread other([&] { EXPECT_EQ(fingerprint(table, options, 3), expected); });
  EXPECT_EQ(fingerprint(table, options, 2), expected);
  other.join();
  const std::vector<double> first = train(Context(), table, options).predict(Context(), table);
  EXPECT_NE(train(Context(), table, options.set("seed", 1)).predict(Context(), table), first);
}

}  // namespace
}  // namespace gradfold
