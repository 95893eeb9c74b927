#include "dataset/binning.h"

#include <cmath>

#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

std::vector<double> edges_of(const std::vector<double>& values, size_t max_bin,
                             const std::vector<double>& weights = {}) {
  const Table table = testing::table_of({{"x", values}});
  const Field field{"x"};
  const FieldReader reader(table, 0, field);
  return choose_bins(Context(1), {&table, {}, RowSet(values.size()), weights}, {}, {&reader, 1},
                     {.max_bin = max_bin, .as_version_1 = true})[0]
      .edges;
}

TEST(Binning, FewValuesEachGetABin) {
  EXPECT_EQ(edges_of({3, 1, NAN, 1, 2, -0.0, 0}, 4), (std::vector{0.5, 1.5, 2.5}));
  EXPECT_EQ(edges_of({-HUGE_VAL, 1, HUGE_VAL}, 255),
            (std::vector{std::numeric_limits<double>::lowest(), 1.0}));
  EXPECT_EQ(edges_of({1, std::nextafter(1, 2)}, 255), std::vector{1.0});
  EXPECT_TRUE(edges_of({NAN, NAN}, 255).empty());
}

TEST(Binning, BinsAreEvenAndAHeavyValueStandsAlone) {
  std::vector<double> values(5000, 450);
  for (int i = 0; i <= 900; ++i) values.push_back(i);
  EXPECT_EQ(edges_of(values, 11),
            (std::vector{89.5, 179.5, 269.5, 359.5, 449.5, 450.5, 540.5, 630.5, 720.5, 810.5}));
}

TEST(Binning, IntegerWeightsEqualRepeatedRows) {
  std::mt19937 random(1);
  const auto values = testing::random_values<double>(random, 3000, -9999, 9999);
  const auto weights = testing::random_values<double>(random, 3000, 1, 9);
  std::vector<double> repeated;
  for (size_t row = 0; row < values.size(); ++row)
    repeated.insert(repeated.end(), static_cast<size_t>(weights[row]), values[row]);
  EXPECT_EQ(edges_of(values, 255, weights), edges_of(repeated, 255));
  EXPECT_NE(edges_of(values, 255), edges_of(repeated, 255));
}

TEST(Binning, ASampleOfSortedRowsStillGivesQuantiles) {
  std::vector<double> values(600000);
  for (size_t row = 0; row < values.size(); ++row) values[row] = static_cast<double>(row);
  const std::vector<double> edges = edges_of(values, 4);
  ASSERT_EQ(edges.size(), 3);
  for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(edges[i], 150000.0 * static_cast<double>(i + 1), 3000);
}

}  // namespace
}  // namespace gradfold
