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

// Throws if `largest` is not finite.
double summing_scale(float largest);

enum class Precision { kFastest, kFinest };

CellScale choose_scale(size_t rows, const Magnitudes& magnitudes, bool unit_hessian,
                       Precision precision = Precision::kFastest);

}  // namespace gradfold
