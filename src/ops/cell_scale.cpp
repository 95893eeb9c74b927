#include "ops/cell_scale.h"

#include <algorithm>
#include <cmath>

#include "gradfold/error.h"

namespace gradfold {
namespace {

// Packed cells are faster and coarser. They serve where the table is large enough for that to pay
// and the average row still gets this many levels, with the largest filling its field.
constexpr size_t kPackedMinRows = 65536;
constexpr double kPackedMinLevels = 256;
// A counted cell's gradient is cut to 32 bits if the average row still gets this many levels.
constexpr double kStampMinLevels = 65536;

struct Spread {
  Spread(size_t rows, float most, int64_t sum)
      : largest(most),
        // Each term was rounded down by less than 1.
        total(static_cast<double>(sum + static_cast<int64_t>(rows)) / summing_scale(most)),
        mean(total / static_cast<double>(rows)) {}

  double mean_levels(int bits) const { return mean * scale_for(largest, bits); }

  double largest;
  double total;  // a close upper bound
  double mean;
};

}  // namespace

void Magnitudes::merge(const Magnitudes& other) {
  has_hessians = has_hessians || other.has_hessians;
  for (size_t i = 0; i < 2; ++i) {
    if (std::isnan(other.largest[i]) || other.largest[i] > largest[i])
      largest[i] = other.largest[i];
    sum[i] += other.sum[i];
  }
}

double summing_scale(float largest) {
  if (std::isfinite(largest)) return scale_for(largest, kSummedBits);
  throw Error(
      Error::Kind::kData,
      "training diverged: the gradients overflowed; lower learning_rate or raise reg_lambda");
}

CellScale choose_scale(size_t rows, const Magnitudes& magnitudes, bool unit_hessian,
                       Precision precision) {
  using namespace kernels;
  const bool may_be_coarse = precision == Precision::kFastest && rows >= kPackedMinRows;
  const Spread gradients(rows, magnitudes.largest[0], magnitudes.sum[0]);
  const Spread hessians(rows, magnitudes.largest[1], magnitudes.sum[1]);
  const double finest = scale_for(gradients.total, kTotalBits);
  if (unit_hessian) {
    if (!may_be_coarse || gradients.mean_levels(30) < kStampMinLevels)
      return {CellFormat::kCounted, finest, 1};
    return {CellFormat::kCounted, std::min(finest, scale_for(gradients.largest, 30)), 1, true};
  }
  if (may_be_coarse && gradients.mean_levels(kPackedGradientBits) >= kPackedMinLevels &&
      hessians.mean_levels(kPackedHessianBits) >= kPackedMinLevels) {
    return {CellFormat::kPacked, scale_for(gradients.largest, kPackedGradientBits),
            scale_for(hessians.largest, kPackedHessianBits), true};
  }
  return {CellFormat::kFine, finest, scale_for(hessians.total, kTotalBits)};
}

}  // namespace gradfold
