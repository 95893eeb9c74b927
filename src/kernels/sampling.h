#pragma once

#include <cstddef>
#include <cstdint>

namespace gradfold::kernels {

inline constexpr size_t kSampleTile = 256;

// Some rows' derivatives, as (outputs, rows), with `stride` between one output and the next.
struct DerivativeTile {
  float* gradients = nullptr;
  float* hessians = nullptr;
  size_t rows = 0;  // at most kSampleTile
  size_t outputs = 1;
  size_t stride = 0;
};

// A row's chance is the length of the vector of its derivatives, each times its factor.
struct ChanceFactors {
  float gradient = 0;
  float hessian = 0;
};

// Raises each chance to the next multiple of 2^−16, up to 1, and keeps the row if its draw is below
// that many. A kept row's derivatives are divided by its chance, and the others' become 0. Returns
// how many were kept.
size_t sample_by_size(DerivativeTile tile, ChanceFactors factors, const uint16_t* draws,
                      uint8_t* kept);

}  // namespace gradfold::kernels
