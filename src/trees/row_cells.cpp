#include "trees/row_cells.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "kernels/histogram.h"

namespace gradfold {
namespace {

using kernels::CellFormat;

constexpr size_t kSliceRows = 16384;

// Packed cells are faster and coarser. They serve where the table is large enough for that to pay
// and the average row still gets this many levels, with the largest filling its field.
constexpr size_t kPackedMinRows = 65536;
constexpr double kPackedMinLevels = 256;
// Likewise for cutting a counted cell's gradient to 32 bits.
constexpr double kStampMinLevels = 65536;

// The largest power of two s with magnitude × s <= 2^bits.
double scale_for(double magnitude, int bits) {
  magnitude = std::max(magnitude, 0x1p-200);  // below any float, so that zeros stay negligible
  int exponent = 0;
  const double fraction = std::frexp(magnitude, &exponent);
  return std::ldexp(1.0, bits - exponent + (fraction == 0.5 ? 1 : 0));
}

struct Magnitudes {
  double largest = 0;
  double total = 0;  // a close upper bound

  double mean_levels(int bits, size_t rows) const {
    return total / static_cast<double>(rows) * scale_for(largest, bits);
  }
};

// Of the gradients and of the hessians, in the same two passes.
std::array<Magnitudes, 2> measure_magnitudes(const Context& context, size_t rows,
                                             std::array<const float*, 2> arrays) {
  const size_t used = arrays[1] != nullptr ? 2 : 1;
  struct Partial {
    std::array<float, 2> largest{};
    std::array<int64_t, 2> sum{};

    void merge(const Partial& other) {
      for (size_t i = 0; i < 2; ++i) {
        if (!std::isfinite(other.largest[i])) {
          fail(
              "training diverged: the gradients overflowed; lower learning_rate or raise "
              "reg_lambda");
        }
        largest[i] = std::max(largest[i], other.largest[i]);
        sum[i] += other.sum[i];
      }
    }
  };
  const auto maxima = fold_slices<Partial>(context, rows, kSliceRows, [&](Range slice) {
    Partial part;
    for (size_t i = 0; i < used; ++i) {
      part.largest[i] = kernels::max_magnitude(arrays[i] + slice.begin, slice.size());
    }
    return part;
  });
  const std::array scales{scale_for(maxima.largest[0], 30), scale_for(maxima.largest[1], 30)};
  const auto sums = fold_slices<Partial>(context, rows, kSliceRows, [&](Range slice) {
    Partial part;
    for (size_t i = 0; i < used; ++i) {
      part.sum[i] = kernels::sum_magnitudes(arrays[i] + slice.begin, slice.size(), scales[i]);
    }
    return part;
  });
  // Each term was rounded down by less than 1.
  const auto of = [&](size_t i) -> Magnitudes {
    return {maxima.largest[i], static_cast<double>(sums.sum[i] + rows) / scales[i]};
  };
  return {of(0), of(1)};
}

CellScale choose_scale(size_t rows, Magnitudes gradients, Magnitudes hessians, bool unit_hessian,
                       bool may_be_coarse) {
  using namespace kernels;
  if (unit_hessian) {
    const double finest = scale_for(gradients.total, kTotalBits);
    if (!may_be_coarse || gradients.mean_levels(30, rows) < kStampMinLevels) {
      return {CellFormat::kCounted, finest, 1};
    }
    return {CellFormat::kCounted, std::min(finest, scale_for(gradients.largest, 30)), 1, true};
  }
  if (may_be_coarse && gradients.mean_levels(kPackedGradientBits, rows) >= kPackedMinLevels &&
      hessians.mean_levels(kPackedHessianBits, rows) >= kPackedMinLevels) {
    return {CellFormat::kPacked, scale_for(gradients.largest, kPackedGradientBits),
            scale_for(hessians.largest, kPackedHessianBits), true};
  }
  return {CellFormat::kFine, scale_for(gradients.total, kTotalBits),
          scale_for(hessians.total, kTotalBits)};
}

}  // namespace

void RowCells::quantise(const Context& context, std::span<const float> gradients,
                        const float* hessians, Precision precision) {
  const size_t rows = gradients.size();
  const auto magnitudes = measure_magnitudes(context, rows, {gradients.data(), hessians});
  scale_ = choose_scale(rows, magnitudes[0], magnitudes[1], hessians == nullptr,
                        precision == Precision::kFastest && rows >= kPackedMinRows);
  const size_t width = kernels::cell_words(scale_.format);
  words_.reset(rows * width);
  for_each_slice(context, rows, kSliceRows, [&](Range slice, size_t) {
    kernels::quantise(scale_.format, &gradients[slice.begin],
                      hessians != nullptr ? hessians + slice.begin : nullptr, slice.size(),
                      scale_.gradient, scale_.hessian, &words_[slice.begin * width]);
  });
}

void RowCells::copy_rows(const Context& context, const RowCells& source,
                         std::span<const uint32_t> rows) {
  scale_ = source.scale_;
  const size_t width = kernels::cell_words(scale_.format);
  words_.reset(rows.size() * width);
  for_each_slice(context, rows.size(), kSliceRows, [&](Range slice, size_t) {
    kernels::order_cells(scale_.format, {.list = &rows[slice.begin], .count = slice.size()},
                         source.data(), &words_[slice.begin * width]);
  });
}

}  // namespace gradfold
