#include <algorithm>
#include <cmath>

#include "gradfold/ops.h"
#include "support/checks.h"

namespace gradfold::ops {
namespace {

using namespace testing;
using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

constexpr float kInfinity = HUGE_VALF;

void expect_same(float found, float expected) {
  if (std::isnan(expected)) {
    EXPECT_TRUE(std::isnan(found)) << found;
  } else {
    EXPECT_FLOAT_EQ(found, expected);
  }
}

// One segment, by each route that it can take: narrow and wide, with its ids sorted or not.
void expect_case(Reducer reducer, const Floats& terms, float result, const Floats& slopes) {
  for_each_target([&] {
    for (const size_t width : {1, 3, 70}) {
      for (const int64_t other_id : {0, 2}) {
        SCOPED_TRACE(::testing::Message() << "width " << width << ", other id " << other_id);
        Floats values;
        for (const float term : terms) values.insert(values.end(), width, term);
        values.insert(values.end(), width, 1);
        Ints ids(terms.size(), 1);
        ids.push_back(other_id);
        const Reduction<float> reduction{
            reducer, {values.data(), ids.size(), width}, Segments::ids(ids, 3)};
        Floats out(3 * width);
        Floats gradient(values.size());
        segment_reduce(Context(1), reduction, out);
        segment_reduce_backward(Context(1), reduction, Floats(out.size(), 1), gradient);
        expect_same(out[2 * width - 1], result);
        for (size_t i = 0; i < slopes.size() * width; ++i)
          expect_same(gradient[i], slopes[i / width]);
      }
    }
  });
}

TEST(SegmentCases, EmptySegments) {
  for (const Reducer reducer : {Reducer::kSum, Reducer::kMean, Reducer::kMax, Reducer::kMin})
    expect_case(reducer, {}, 0, {});
  expect_case(Reducer::kLogSumExp, {}, -kInfinity, {});
  expect_case(Reducer::kLogMeanExp, {}, -kInfinity, {});
}

TEST(SegmentCases, TheFirstExtremeTakesTheGradientAndNanWins) {
  expect_case(Reducer::kMax, {3, 3, 1}, 3, {1, 0, 0});
  expect_case(Reducer::kMax, {-kInfinity, -kInfinity}, -kInfinity, {1, 0});
  for (const Reducer reducer : {Reducer::kMax, Reducer::kMin, Reducer::kLogSumExp}) {
    for (size_t at = 0; at < 20; at += 3) {
      Floats terms(20, 1);
      terms[7] = 3;
      terms[at] = NAN;
      expect_case(reducer, terms, NAN, {});
    }
  }
}

TEST(SegmentCases, LogSumExpAtTheExtremes) {
  expect_case(Reducer::kLogSumExp, {-kInfinity}, -kInfinity, {0});
  expect_case(Reducer::kLogSumExp, {-kInfinity, 0}, 0, {0, 1});
  expect_case(Reducer::kLogSumExp, {1e8, 1e8}, 1e8, {0.5, 0.5});
  expect_case(Reducer::kLogSumExp, {kInfinity, 0}, kInfinity, {1, 0});
  expect_case(Reducer::kLogMeanExp, {-3e38F, 3e38F}, 3e38F, {0, 1});
}

TEST(SegmentCases, BadIndicesAreNamedBeforeAnythingIsWritten) {
  const Floats values(5, 1);
  Floats out(3, 99);
  const auto reduce = [&](Segments segments, std::optional<Indices> indices = {}) {
    segment_reduce<float>(Context(2), {Reducer::kSum, {values.data(), 5, 1}, segments, indices},
                          out);
  };
  EXPECT_FAILS(reduce(Segments::offsets(Ints{0, 3, 2, 5})),
               "offsets[2] is 2, outside the range [3, 5]");
  EXPECT_FAILS(reduce(Segments::offsets(Ints{1, 3, 4, 5})), "offsets[0] is 1");
  EXPECT_FAILS(reduce(Segments::offsets(Ints{0, 1, 2, 4})), "must be the number of entries, 5");
  EXPECT_FAILS(reduce(Segments::offsets(Ints{})), "offsets is empty");
  EXPECT_FAILS(reduce(Segments::lengths(Ints{6, -1, 0})), "lengths[0] is 6");
  EXPECT_FAILS(reduce(Segments::lengths(Ints{1, INT64_MIN, 0})), "lengths[1]");
  EXPECT_FAILS(reduce(Segments::lengths(Ints{1, 1, 1})), "add up to 3");
  EXPECT_FAILS(reduce(Segments::ids(Ints{0, 1})), "2 ids for 5 entries");
  EXPECT_FAILS(reduce(Segments::ids(Ints{0, 0, 0, 0, 0})), "out has 3 values");
  EXPECT_FAILS(reduce(Segments::equal(3)), "5 entries do not make 3");
  for_each_target([&] {
    for (size_t at = 0; at < 39; ++at) {
      for (const int64_t bad : {int64_t{-1}, int64_t{5}, int64_t{1} << 32, INT64_MIN}) {
        Ints list(39, 0);
        list[at] = bad;
        const std::string message =
            "[" + std::to_string(at) + "] is " + std::to_string(bad) + ", outside the range [0, ";
        EXPECT_FAILS(reduce(Segments::equal(3), list), "indices" + message + "5)");
        EXPECT_FAILS(reduce(Segments::ids(list, 3), Ints(39, 0)), "ids" + message + "3)");
      }
      std::vector<int32_t> narrow(39, 0);
      narrow[at] = -1;
      EXPECT_FAILS(reduce(Segments::equal(3), narrow), "is -1");
    }
  });
  EXPECT_EQ(out, Floats(3, 99));
}

TEST(SparseUpdate, EqualsThePlainFormulas) {
  constexpr size_t kWidth = 11;
  const Ints rows{3, 0, 3};
  for_each_target([&] {
    for (const Optimizer optimizer : {Optimizer::kSgd, Optimizer::kAdagrad, Optimizer::kAdam}) {
      std::mt19937 random(1);
      const auto gradients = random_values<double>(random, rows.size() * kWidth, -9, 9);
      std::vector<double> table(4 * kWidth, 1);
      std::vector<double> squares(table.size(), 2);
      std::vector<double> means(table.size(), 3);
      sparse_update<double>(
          Context(2), rows, gradients,
          {optimizer, {table.data(), 4, kWidth}, 0.5, squares, means, 2, 0.8, 0.9, 0.01});
      for (size_t column = 0; column < kWidth; ++column) {
        const double g = gradients[column] + gradients[2 * kWidth + column];
        const double adam = std::sqrt(1 - 0.81) / (1 - 0.64) * (2.4 + 0.2 * g) /
                            (std::sqrt(1.8 + 0.1 * g * g) + 0.01);
        const std::array moves{g, g / (std::sqrt(2 + g * g) + 0.01), adam};
        EXPECT_NEAR(table[3 * kWidth + column], 1 - 0.5 * moves[static_cast<size_t>(optimizer)],
                    1e-12);
        EXPECT_EQ(table[kWidth + column] + squares[kWidth + column] + means[kWidth + column], 6);
      }
    }
  });
  Floats table(2);
  EXPECT_FAILS(sparse_update<float>(Context(1), Ints{0}, Floats{1},
                                    {Optimizer::kAdagrad, {table.data(), 2, 1}}),
               "squares has 0 values");
}

TEST(GradientHistogram, EqualsPlainSums) {
  constexpr size_t kRows = 70000;
  constexpr size_t kFeatures = 30;
  std::mt19937 random(1);
  const auto bins = random_values<uint8_t>(random, kRows * kFeatures, 0, 9);
  const auto gradients = random_values<float>(random, kRows, -99999, 99999);
  const auto hessians = random_values<float>(random, kRows, 1, 99999);
  Ints picked;
  for (size_t row = 0; row < kRows; row += 3) picked.push_back(static_cast<int64_t>(row));
  const Matrix<const uint8_t> matrix{bins.data(), kRows, kFeatures};
  for (const size_t stride : {1, 3}) {
    const auto found = stride == 1
                           ? gradient_histogram(Context(3), matrix, 10, gradients, hessians)
                           : gradient_histogram(Context(2), matrix, 10, gradients, {}, picked);
    std::vector<HistogramBin> expected(kFeatures * 10);
    for (size_t row = 0; row < kRows; row += stride) {
      for (size_t feature = 0; feature < kFeatures; ++feature) {
        HistogramBin& bin = expected[feature * 10 + bins[row * kFeatures + feature]];
        bin = {bin.gradient + gradients[row], bin.hessian + (stride == 1 ? hessians[row] : 1),
               bin.count + 1};
      }
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(std::tuple(found[i].gradient, found[i].hessian, found[i].count),
                std::tuple(expected[i].gradient, expected[i].hessian, expected[i].count));
    }
  }
  EXPECT_FAILS(gradient_histogram(Context(1), matrix, 9, gradients),
               "is 9, outside the range [0, 9)");
  EXPECT_FAILS(gradient_histogram(Context(1), matrix, 10, gradients, gradients), "not negative");
  EXPECT_FAILS(gradient_histogram(Context(1), matrix, 10, gradients, {}, Ints{4, 4}),
               "rows[1] is 4");
}

}  // namespace
}  // namespace gradfold::ops
