#include "kernels/cells.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

// The loops over rows are left to the compiler, which vectorises them for each target.
float max_magnitude(const float* HWY_RESTRICT values, size_t count) {
  int32_t largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, magnitude_bits(values[i]));
  return std::bit_cast<float>(largest);
}

int64_t sum_magnitudes(const float* HWY_RESTRICT values, size_t count, double scale) {
  int64_t sum = 0;
  for (size_t i = 0; i < count; ++i) sum += scaled_magnitude(values[i], scale);
  return sum;
}

std::array<int64_t, 2> sum_squares_and_hessians(const float* gradients, const float* hessians,
                                                const uint8_t* mask, size_t count,
                                                double gradient_scale, double hessian_scale) {
  int64_t squares = 0;
  int64_t total = 0;
  for (size_t i = 0; i < count; ++i) {
    const double marked = mask != nullptr ? mask[i] : 1;
    const double gradient = gradients[i] * gradient_scale * marked;
    squares += static_cast<int32_t>(gradient * gradient);
    total += scaled_magnitude(hessians != nullptr ? hessians[i] : 1, hessian_scale * marked);
  }
  return {squares, total};
}

void quantise(CellFormat format, const float* HWY_RESTRICT gradients,
              const float* HWY_RESTRICT hessians, size_t count, double gradient_scale,
              double hessian_scale, int64_t* HWY_RESTRICT cells) {
  const auto gradient = [&](size_t i) { return whole_gradient(gradients[i], gradient_scale); };
  const auto hessian = [&](size_t i) { return whole_hessian(hessians[i], hessian_scale); };
  switch (format) {
    case CellFormat::kCounted:
      for (size_t i = 0; i < count; ++i) cells[i] = (gradient(i) << kCountBits) + 1;
      break;
    case CellFormat::kPacked:
      for (size_t i = 0; i < count; ++i) {
        cells[i] = (((gradient(i) << kPackedFieldBits) + hessian(i)) << kPackedCountBits) + 1;
      }
      break;
    case CellFormat::kFine:
      for (size_t i = 0; i < count; ++i) {
        cells[2 * i] = gradient(i);
        cells[2 * i + 1] = (hessian(i) << kCountBits) + 1;
      }
      break;
  }
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(max_magnitude);
HWY_EXPORT(sum_magnitudes);
HWY_EXPORT(sum_squares_and_hessians);
HWY_EXPORT(quantise);

float max_magnitude(const float* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(max_magnitude)(values, count);
}

int64_t sum_magnitudes(const float* values, size_t count, double scale) {
  return HWY_DYNAMIC_DISPATCH(sum_magnitudes)(values, count, scale);
}

std::array<int64_t, 2> sum_squares_and_hessians(const float* gradients, const float* hessians,
                                                const uint8_t* mask, size_t count,
                                                double gradient_scale, double hessian_scale) {
  return HWY_DYNAMIC_DISPATCH(sum_squares_and_hessians)(gradients, hessians, mask, count,
                                                        gradient_scale, hessian_scale);
}

void quantise(CellFormat format, const float* gradients, const float* hessians, size_t count,
              double gradient_scale, double hessian_scale, int64_t* cells) {
  HWY_DYNAMIC_DISPATCH(quantise)
  (format, gradients, hessians, count, gradient_scale, hessian_scale, cells);
}

}  // namespace gradfold::kernels
#endif
