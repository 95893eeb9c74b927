#include "trees/boost/row_sample.h"

#include <cmath>

#include "kernels/sampling.h"
#include "support/checks.h"

namespace gradfold {
namespace {

using namespace testing;

TEST(SampleBySize, AgreesWithPlainArithmetic) {
  constexpr size_t kRows = 203;
  constexpr size_t kStride = 210;
  const Random random(3, Purpose::kWeights);
  std::vector<float> gradients(2 * kStride);
  std::vector<float> hessians(2 * kStride);
  std::vector<uint16_t> draws(kRows);
  for (size_t at = 0; at < gradients.size(); ++at) {
    gradients[at] = static_cast<float>(std::pow(2 * random.uniform(at) - 1, 3));
    hessians[at] = static_cast<float>(random.uniform(1000 + at));
    draws[at % kRows] = static_cast<uint16_t>(random.bits(2000 + at));
  }
  for_each_target([&] {
    std::vector<float> weighed = gradients;
    std::vector<float> weighed_hessians = hessians;
    std::vector<uint8_t> kept(kRows);
    const size_t count =
        kernels::sample_by_size({weighed.data(), weighed_hessians.data(), kRows, 2, kStride},
                                {1.5, 0.25}, draws.data(), kept.data());
    EXPECT_EQ(count, std::ranges::count(kept, 1));
    for (size_t row = 0; row < kRows; ++row) {
      const double chance =
          std::min(1.0, std::hypot(1.5 * std::hypot(gradients[row], gradients[kStride + row]),
                                   0.25 * std::hypot(hessians[row], hessians[kStride + row])));
      ASSERT_EQ(kept[row], draws[row] < chance * 65536 ? 1 : 0);
      for (const size_t at : {row, kStride + row}) {
        EXPECT_NEAR(weighed[at] * chance, kept[row] * gradients[at], 1e-3);
        EXPECT_NEAR(weighed_hessians[at] * chance, kept[row] * hessians[at], 1e-3);
      }
    }
    EXPECT_EQ(weighed[kRows], gradients[kRows]);
  });
}

// Heavy tails, in units from tiny to huge.
TEST(Mvs, DrawsItsRateWithNoBiasAndLessNoiseThanEqualChances) {
  constexpr size_t kRows = 30000;
  constexpr size_t kRounds = 100;
  constexpr double kRate = 0.1;
  FitSpec options;
  options.trees.subsample = kRate;
  const Random random(5, Purpose::kWeights);
  for (const double unit : {1e-25, 1.0, 1e25}) {
    std::vector<float> given(kRows);
    double total = 0;
    double squares = 0;
    for (size_t row = 0; row < kRows; ++row) {
      const double value = std::pow(random.uniform(row), 8) - 0.05;
      given[row] = static_cast<float>(unit * value);
      total += value;
      squares += value * value;
    }
    double drawn = 0;
    double errors = 0;
    double squared_errors = 0;
    double curvature = 0;
    for (size_t round = 0; round < kRounds; ++round) {
      std::vector<float> gradients = given;
      std::vector<float> hessians(kRows, 1);
      std::vector<uint8_t> in_sample(kRows);
      drawn += static_cast<double>(draw_rows_by_size(
          Context(1), TreeSettings(options), round,
          {kRows, 1, nullptr, gradients.data(), hessians.data(), in_sample.data()}, {}));
      double error = -total;
      for (const float gradient : gradients) error += gradient / unit;
      for (const float hessian : hessians) curvature += hessian;
      errors += error;
      squared_errors += error * error;
    }
    EXPECT_NEAR(drawn / kRounds / kRows, kRate, 0.003);
    EXPECT_NEAR(curvature / kRounds / kRows, 1, 0.01);
    EXPECT_LT(std::fabs(errors), 4 * std::sqrt(squared_errors));
    EXPECT_LT(squared_errors / kRounds, 0.4 * squares * (1 / kRate - 1));
  }
}

}  // namespace
}  // namespace gradfold
