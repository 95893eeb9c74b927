#include <algorithm>
#include <cmath>

#include "core/buffer.h"
#include "core/exact_sum.h"
#include "core/portable_math.h"
#include "core/random.h"
#include "support/checks.h"

namespace gradfold {
namespace {

double exact_sum(const std::vector<double>& terms, size_t cut = 0) {
  ExactSum head;
  ExactSum tail;
  for (size_t i = 0; i < terms.size(); ++i) (i < cut ? head : tail).add(terms[i]);
  head.merge(tail);
  return head.value();
}

TEST(ExactSum, LosesNothing) {
  EXPECT_EQ(exact_sum({1e300, 1, -1e300}), 1);
  EXPECT_EQ(exact_sum({5e-324, -1, 5e-324, 1}), 1e-323);
  EXPECT_EQ(exact_sum({1.7e308, 1.7e308, -1.7e308}), 1.7e308);
  EXPECT_EQ(exact_sum({-2.5, 1}), -1.5);
  EXPECT_EQ(exact_sum({}), 0);
  EXPECT_EQ(exact_sum({1, HUGE_VAL}), HUGE_VAL);
  EXPECT_TRUE(std::isnan(exact_sum({1, NAN})));
}

TEST(ExactSum, IgnoresOrderAndCuts) {
  std::mt19937 random(1);
  std::vector<double> terms = testing::random_values<double>(random, 3000, -1000000, 1000000);
  for (double& term : terms) term = std::ldexp(term / 3, static_cast<int>(random() % 80) - 40);
  const double first = exact_sum(terms);
  for (int trial = 0; trial < 10; ++trial) {
    std::shuffle(terms.begin(), terms.end(), random);
    EXPECT_EQ(exact_sum(terms, random() % terms.size()), first);
  }
}

TEST(PortableMath, AgreesWithTheCLibrary) {
  for (int step = -70000; step <= 70000; ++step) {
    const double x = step * 0.01003;
    ASSERT_NEAR(portable_exp(x) / std::exp(x), 1, 1e-15) << x;
    const double y = std::exp(x / (step % 2 == 0 ? 1 : 500));
    ASSERT_NEAR(portable_log(y), std::log(y), 1e-15 * std::fabs(std::log(y))) << y;
  }
  EXPECT_EQ(portable_exp(0), 1);
  EXPECT_GT(portable_exp(-HUGE_VAL), 0);
  EXPECT_TRUE(std::isfinite(portable_exp(HUGE_VAL)));
  EXPECT_EQ(round_to_int(-2.5), -2);
  EXPECT_EQ(round_to_int(3.5), 4);
}

TEST(Random, StreamsAreUniformAndUnrelated) {
  const Random base(1, Purpose::kRowSample, 0);
  for (const Random other : {Random(2, Purpose::kRowSample, 0), Random(1, Purpose::kHoldOut, 0),
                             Random(1, Purpose::kRowSample, 1)}) {
    std::array<int, 16> cells{};
    for (size_t i = 0; i < 160000; ++i) {
      ++cells.at(static_cast<size_t>(base.uniform(i) * 4) * 4 +
                 static_cast<size_t>(other.uniform(i) * 4));
    }
    for (const int count : cells) EXPECT_NEAR(count, 10000, 400);
  }
}

TEST(Buffer, IsAlignedAndReused) {
  for (const size_t size : {size_t{3}, size_t{3} << 20}) {
    Buffer<char> buffer(size, 'x');
    const char* memory = buffer.data();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % 64, 0);
    buffer.reset(1);
    buffer.reset(size);
    EXPECT_EQ(buffer.data(), memory);
    EXPECT_EQ(buffer[size - 1], 'x');
  }
  EXPECT_THROW(Buffer<double>(SIZE_MAX / 4), std::bad_alloc);
}

}  // namespace
}  // namespace gradfold
