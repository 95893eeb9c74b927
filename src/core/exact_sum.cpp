#include "core/exact_sum.h"

#include <cmath>
#include <cstddef>

namespace gradfold {

// Leaves every digit in [0, 2^32) except the top one, which holds the sign.
void ExactSum::carry() {
  for (size_t i = 0; i + 1 < digits_.size(); ++i) {
    digits_[i + 1] += digits_[i] >> 32;
    digits_[i] &= 0xffffffff;
  }
  pending_ = 0;
}

void ExactSum::merge(const ExactSum& other) {
  for (size_t i = 0; i < digits_.size(); ++i) digits_[i] += other.digits_[i];
  non_finite_ += other.non_finite_;
  carry();
}

double ExactSum::value() const {
  if (non_finite_ != 0) return non_finite_;
  ExactSum magnitude = *this;
  magnitude.carry();
  const bool negative = magnitude.digits_.back() < 0;
  if (negative) {
    for (int64_t& digit : magnitude.digits_) digit = -digit;
    magnitude.carry();
  }
  double total = 0;
  for (size_t i = 0; i < digits_.size(); ++i) {
    total += std::ldexp(static_cast<double>(magnitude.digits_[i]), static_cast<int>(32 * i) - 1074);
  }
  return negative ? -total : total;
}

Moments moments_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  ExactSum sum;
  for (const double value : values) sum.add(value);
  const double mean = sum.value() / count;
  ExactSum squares;
  for (const double value : values) squares.add((value - mean) * (value - mean));
  return {mean, std::sqrt(squares.value() / count)};
}

}  // namespace gradfold
