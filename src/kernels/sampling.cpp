#include "kernels/sampling.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sampling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

size_t sample_by_size(DerivativeTile tile, ChanceFactors factors,
                      const uint16_t* HWY_RESTRICT draws, uint8_t* HWY_RESTRICT kept) {
  constexpr int32_t kLevels = 65536;
  alignas(64) std::array<float, kSampleTile> chances{};
  for (size_t first = 0; first < tile.outputs * tile.stride; first += tile.stride) {
    for (size_t row = 0; row < tile.rows; ++row) {
      const float gradient = tile.gradients[first + row] * factors.gradient;
      const float hessian = tile.hessians[first + row] * factors.hessian;
      chances[row] += gradient * gradient + hessian * hessian;
    }
  }
  const hn::ScalableTag<float> d;
  for (size_t row = 0; row < tile.rows; row += hn::Lanes(d))
    hn::Store(hn::Sqrt(hn::Load(d, &chances[row])), d, &chances[row]);
  std::array<float, kSampleTile> weights;
  int32_t count = 0;
  for (size_t row = 0; row < tile.rows; ++row) {
    // NaN counts as certain, so that it reaches the check for divergence.
    const float chance = chances[row] < 0x1.fffep-1F ? chances[row] : 0x1.fffep-1F;
    const int32_t levels = static_cast<int32_t>(chance * kLevels) + 1;
    const int32_t is_kept = draws[row] < levels ? 1 : 0;
    weights[row] = static_cast<float>(is_kept * kLevels) / static_cast<float>(levels);
    kept[row] = static_cast<uint8_t>(is_kept);
    count += is_kept;
  }
  for (size_t first = 0; first < tile.outputs * tile.stride; first += tile.stride) {
    for (float* values : {tile.gradients + first, tile.hessians + first}) {
      for (size_t row = 0; row < tile.rows; ++row) values[row] *= weights[row];
    }
  }
  return count;
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(sample_by_size);

size_t sample_by_size(DerivativeTile tile, ChanceFactors factors, const uint16_t* draws,
                      uint8_t* kept) {
  return HWY_DYNAMIC_DISPATCH(sample_by_size)(tile, factors, draws, kept);
}

}  // namespace gradfold::kernels
#endif
