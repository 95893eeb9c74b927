#include "train/numeric_target.h"

#include <gtest/gtest.h>

#include <cmath>

namespace gradfold {
namespace {

// `rows` has the frequency of each whole number from `lowest` up, with 0 for a gap.
NumbersAre verdict_on(double lowest, const std::vector<size_t>& rows) {
  std::vector<Frequency> values;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (rows[index] > 0) values.push_back({lowest + static_cast<double>(index), rows[index]});
  }
  return judge_numbers(values);
}

TEST(NumericTarget, CodesThatCountUpAreClassesEvenIfUneven) {
  EXPECT_EQ(verdict_on(0, std::vector<size_t>(10, 180)), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(1, std::vector<size_t>(26, 770)), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(1, {36460, 48760, 6150, 481, 1630, 2990, 3530}), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(1, {611, 1137, 2714, 3417, 2120}), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(1, {144, 196, 24, 2, 6, 12, 14}), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(0, {900, 70, 30}), NumbersAre::kClasses);
  EXPECT_EQ(verdict_on(0, {100, 100, 100, 100, 3}), NumbersAre::kClasses);
}

TEST(NumericTarget, AThinTailMayBeCountsOrClassesInOrderOfSize) {
  EXPECT_EQ(verdict_on(0, {95, 108, 79, 52, 30, 17, 9, 5, 2, 2, 1}), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(0, {360, 38, 2}), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(0, {600, 60, 90, 92, 66, 40, 9}), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(1, {500, 250, 120, 60, 30}), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(0, {700, 90, 60, 30, 20, 45, 8, 9, 6, 2, 40}), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(0, {1, 10, 45, 120, 210, 252, 210, 120, 45, 10, 1}), NumbersAre::kUnclear);
}

TEST(NumericTarget, OtherCodesAreNotTakenForAmounts) {
  EXPECT_EQ(verdict_on(0, std::vector<size_t>(100, 4)), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(1, {70, 76, 17, 0, 13, 9, 29}), NumbersAre::kUnclear);
  std::vector<size_t> by_size(50);
  for (size_t code = 0; code < by_size.size(); ++code) by_size[code] = 100 / (code + 1);
  by_size[41] = by_size[47] = 0;
  EXPECT_EQ(verdict_on(0, by_size), NumbersAre::kUnclear);
  EXPECT_EQ(verdict_on(-1, {50, 80, 60}), NumbersAre::kUnclear);
  EXPECT_EQ(judge_numbers({{200, 900}, {404, 70}, {500, 30}}), NumbersAre::kUnclear);
}

TEST(NumericTarget, HumpsRaggedTailsAndFractionsAreAmounts) {
  EXPECT_EQ(verdict_on(3, {20, 163, 1457, 2198, 880, 175, 5}), NumbersAre::kAmounts);
  EXPECT_EQ(verdict_on(0, {95, 108, 79, 52, 30, 17, 9, 5, 0, 2, 0, 0, 1}), NumbersAre::kAmounts);
  EXPECT_EQ(verdict_on(18, std::vector<size_t>(60, 20)), NumbersAre::kAmounts);
  EXPECT_EQ(verdict_on(0, std::vector<size_t>(20, 1)), NumbersAre::kAmounts);
  EXPECT_EQ(verdict_on(0.5, {50, 50, 50}), NumbersAre::kAmounts);
  EXPECT_EQ(judge_numbers({{0, 99}, {3, 99}, {7, 99}, {10, 99}}), NumbersAre::kAmounts);
  std::vector<size_t> marks(101);
  for (size_t mark = 0; mark < marks.size(); ++mark)
    marks[mark] = 1 + static_cast<size_t>(500 * std::exp(-std::pow((mark - 55.0) / 20, 2)));
  EXPECT_EQ(verdict_on(0, marks), NumbersAre::kAmounts);
}

}  // namespace
}  // namespace gradfold
