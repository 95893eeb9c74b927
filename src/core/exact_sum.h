#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace gradfold {

// A sum of doubles with no rounding until it is read, so the order of terms cannot matter.
// It is a fixed-point number as wide as the whole range of double, in digits of 32 bits.
class ExactSum {
 public:
  void add(double term) {
    const auto bits = std::bit_cast<uint64_t>(term);
    const auto exponent = static_cast<unsigned>(bits >> 52) & 0x7ffU;
    if (exponent == 0x7ff) {
      non_finite_ += term;
      return;
    }
    // term = ±mantissa × 2^(position − 1074)
    const uint64_t mantissa = (bits & kMantissaBits) | (exponent > 0 ? kMantissaBits + 1 : 0);
    const unsigned position = exponent > 0 ? exponent - 1 : 0;
    const unsigned shift = position % 32;
    const uint64_t above = mantissa >> (32 - shift);
    const int64_t sign = (bits >> 63) != 0 ? -1 : 1;
    int64_t* digit = &digits_[position / 32];
    digit[0] += sign * static_cast<uint32_t>(mantissa << shift);
    digit[1] += sign * static_cast<uint32_t>(above);
    digit[2] += sign * static_cast<int64_t>(above >> 32);
    if (++pending_ == kCarryEvery) carry();
  }

  void merge(const ExactSum& other);
  double value() const;

 private:
  static constexpr uint64_t kMantissaBits = (uint64_t{1} << 52) - 1;
  static constexpr uint32_t kCarryEvery = 1U << 29;  // keeps every digit below 2^62

  void carry();

  std::array<int64_t, 68> digits_{};
  uint32_t pending_ = 0;
  double non_finite_ = 0;
};

struct Moments {
  double mean = 0;
  double deviation = 0;  // of the population
};

// The sums are exact, so the order of the values cannot matter. `values` must not be empty.
Moments moments_of(std::span<const double> values);

struct ExactMean {
  ExactSum sum;
  ExactSum weights;

  void add(double term, double weight) {
    sum.add(term * weight);
    weights.add(weight);
  }
  void merge(const ExactMean& other) {
    sum.merge(other.sum);
    weights.merge(other.weights);
  }
  double value() const { return sum.value() / weights.value(); }
};

}  // namespace gradfold
