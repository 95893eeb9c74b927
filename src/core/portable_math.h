// exp and log from additions, multiplications and divisions alone. They give the same bits on
// every processor and vector width, which the C library's do not, and they have no branches, so
// loops over them vectorise. Both are within a few units in the last place.
#pragma once

#include <bit>
#include <cstdint>

namespace gradfold {

// Adding this to a double below 2^51 rounds it to a whole number, held in the low bits.
inline constexpr double kRoundingShift = 0x1.8p52;

// The nearest whole number, with ties to even. |x| must be below 2^51.
[[gnu::always_inline]] constexpr int64_t round_to_int(double x) {
  return std::bit_cast<int64_t>(x + kRoundingShift) - std::bit_cast<int64_t>(kRoundingShift);
}

// ln 2 in two parts, the first short enough that its product with an exponent is exact.
inline constexpr double kLn2High = 0x1.62e42feep-1;
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

// Arguments are clamped to ±708, so the result is always finite and above zero.
[[gnu::always_inline]] constexpr double portable_exp(double x) {
  x = x < -708.0 ? -708.0 : x;
  x = x > 708.0 ? 708.0 : x;
  const double shifted = x * 0x1.71547652b82fep0 + kRoundingShift;
  const double k = shifted - kRoundingShift;
  const double r = (x - k * kLn2High) - k * kLn2Low;  // |r| <= ln 2 / 2
  // The Taylor series to r^13, grouped to shorten the chain of dependent operations.
  const double r2 = r * r;
  const double r4 = r2 * r2;
  const double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const double high =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  const double series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
  return series * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

// x must be normal, finite and above zero.
[[gnu::always_inline]] constexpr double portable_log(double x) {
  // x = m × 2^k with m in [√½, √2).
  constexpr auto kRootHalf = std::bit_cast<int64_t>(0x1.6a09e667f3bcdp-1);
  const int64_t k = (std::bit_cast<int64_t>(x) - kRootHalf) >> 52;
  const auto m = std::bit_cast<double>(std::bit_cast<int64_t>(x) - k * (int64_t{1} << 52));
  // log m = 2 atanh s
  const double s = (m - 1) / (m + 1);
  double series = 0;
  for (int power = 21; power > 1; power -= 2) series = (series + 1.0 / power) * (s * s);
  const auto exponent = static_cast<double>(k);
  return exponent * kLn2High + (2 * s + (2 * s * series + exponent * kLn2Low));
}

[[gnu::always_inline]] constexpr double sigmoid(double score) {
  return 1 / (1 + portable_exp(-score));
}

// log(1 + e^score). Far below 0 the sum would round to 1, so its series stands in.
[[gnu::always_inline]] constexpr double softplus(double score) {
  const double small = portable_exp(score < 0 ? score : -score);
  const double tail =
      small < 1e-5 ? small * (1 - small * (0.5 - small / 3)) : portable_log(1 + small);
  return (score > 0 ? score : 0) + tail;
}

}  // namespace gradfold
