// Chooses how one tree's gradients become integers, from statistics that are free of row order.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/cells.h"

namespace gradfold {

// Integer units for each unit of gradient and of hessian. Both are powers of two.
struct CellScale {
  kernels::CellFormat format = kernels::CellFormat::kFine;
  double gradient = 1;
  double hessian = 1;
  bool fits_stamp = false;  // see kernels::accumulate_rows
};

// Each array holds the gradients' figure, and then the hessians'.
struct Magnitudes {
  std::array<float, 2> largest{};
  std::array<int64_t, 2> sum{};  // of floor(|value| × summing_scale(largest))
  bool has_hessians = false;

  void merge(const Magnitudes& other);
};

// The largest power of two s with magnitude × s <= 2^bits. `magnitude` must be below 2^500.
constexpr double scale_for(double magnitude, int bits) {
  constexpr double kLeast = 0x1p-200;  // below any float, so that zeros stay negligible
  const int64_t rounded_up = std::bit_cast<int64_t>(magnitude > kLeast ? magnitude : kLeast) - 1;
  const int64_t exponent = (rounded_up >> 52) - 1022;
  return std::bit_cast<double>((1023 + bits - exponent) << 52);
}

inline constexpr int kSummedBits = 30;

// The scales of kernels::sum_squares_and_hessians for these largest magnitudes, and what its sums
// then give: the squared gradients over the hessians. That is the mean gain of a split on noise.
struct DispersionScales {
  // A gradient is scaled to 2^15, so that its square is summed as finely as a hessian.
  constexpr DispersionScales(float largest_gradient, float largest_hessian)
      : gradient(scale_for(largest_gradient, kSummedBits / 2)),
        hessian(scale_for(largest_hessian, kSummedBits)) {}

  constexpr double dispersion(int64_t squares, int64_t hessians) const {
    if (hessians == 0) return 0;
    return (static_cast<double>(squares) / gradient / gradient) /
           (static_cast<double>(hessians) / hessian);
  }

  double gradient;
  double hessian;
};

// Throws if `largest` is not finite.
double summing_scale(float largest);

enum class Precision { kFastest, kFinest };

CellScale choose_scale(size_t rows, const Magnitudes& magnitudes, bool unit_hessian,
                       Precision precision = Precision::kFastest);

}  // namespace gradfold
