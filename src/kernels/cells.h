// Gradients as integers. Integers add exactly, so histograms do not depend on the order of rows.
// A row's gradient, hessian and a count of 1 share one narrow cell. Narrow cells are summed over
// a block of rows short enough that no field overflows, then widened to 64 bits a field.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/portable_math.h"

namespace gradfold::kernels {

enum class CellFormat {
  kCounted,  // gradient:48 count:16. For a constant hessian, which the count stands in for
  kPacked,   // gradient:26 hessian:26 count:12
  kFine,     // two words: gradient:64, then hessian:48 count:16
};

inline constexpr int kCountBits = 16;
inline constexpr int kPackedCountBits = 12;
inline constexpr int kPackedFieldBits = 26;

// The most rows that may be summed in narrow cells.
constexpr size_t block_limit(CellFormat format) {
  return (size_t{1} << (format == CellFormat::kPacked ? kPackedCountBits : kCountBits)) - 1;
}

constexpr size_t cell_words(CellFormat format) { return format == CellFormat::kFine ? 2 : 1; }

// A packed row keeps |gradient| <= 2^13 and hessian <= 2^14, so a full block fits its fields.
inline constexpr int kPackedGradientBits = kPackedFieldBits - kPackedCountBits - 1;
inline constexpr int kPackedHessianBits = kPackedFieldBits - kPackedCountBits;
// In the other formats the magnitudes of all rows sum to about 2^46 at most.
inline constexpr int kTotalBits = 46;

// The bits of |value|, which compare as the magnitudes do, with NaN above every number.
constexpr int32_t magnitude_bits(float value) { return std::bit_cast<int32_t>(value) & 0x7fffffff; }

constexpr int32_t scaled_magnitude(float value, double scale) {
  return static_cast<int32_t>(std::bit_cast<float>(magnitude_bits(value)) * scale);
}

constexpr int64_t whole_gradient(float gradient, double scale) {
  return round_to_int(gradient * scale);
}

// At least 1, so that no set of rows sums to 0.
constexpr int64_t whole_hessian(float hessian, double scale) {
  return round_to_int(hessian * scale > 1 ? hessian * scale : 1);
}

// The largest |value|; NaN if there is one.
float max_magnitude(const float* values, size_t count);

// The sum of floor(|value| × scale). Each term must be below 2^31.
int64_t sum_magnitudes(const float* values, size_t count, double scale);

// The sums of floor((gradient × its scale)²) and of floor(hessian × its scale), over the rows that
// `mask` marks. Each term must be below 2^31. Null `hessians` are all 1, and a null mask marks all.
std::array<int64_t, 2> sum_squares_and_hessians(const float* gradients, const float* hessians,
                                                const uint8_t* mask, size_t count,
                                                double gradient_scale, double hessian_scale);

// Packs each row's whole gradient and hessian.
void quantise(CellFormat format, const float* gradients, const float* hessians, size_t count,
              double gradient_scale, double hessian_scale, int64_t* cells);

// Wide sums, one array for each field.
struct BinSums {
  int64_t* gradient = nullptr;
  int64_t* hessian = nullptr;
  int64_t* count = nullptr;

  constexpr BinSums at(size_t bin) const { return {gradient + bin, hessian + bin, count + bin}; }
};

// Runs of bins are padded to a multiple of this, the widest vector, so loops need no tails.
inline constexpr size_t kBinPadding = 8;

constexpr size_t padded_bins(size_t bins) {
  return (bins + kBinPadding - 1) / kBinPadding * kBinPadding;
}

}  // namespace gradfold::kernels
