#include <algorithm>
#include <array>
#include <bit>

#include "loss/objective.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "loss/gradient_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The compiler vectorises these loops once for each target.
HWY_BEFORE_NAMESPACE();
namespace gradfold::HWY_NAMESPACE {

constexpr size_t kTile = 256;

// Stores derivatives_of(i), weighted, for the rows of `tile`.
template <class DerivativesOf>
HWY_INLINE void store(const Targets& targets, Range tile, float* gradients, float* hessians,
                      const DerivativesOf& derivatives_of) {
  std::array<double, kTile> weights;
  if (targets.weights.empty()) {
    weights.fill(1);
  } else {
    std::copy_n(&targets.weights[tile.begin], tile.size(), weights.begin());
  }
  std::array<float, kTile> gradient;
  std::array<float, kTile> hessian;
  for (size_t i = 0; i < tile.size(); ++i) {
    const Derivatives derivatives = derivatives_of(i);
    gradient[i] = static_cast<float>(derivatives.gradient * weights[i]);
    hessian[i] = static_cast<float>(derivatives.hessian * weights[i]);
  }
  std::copy_n(gradient.begin(), tile.size(), gradients + tile.begin);
  if (hessians != nullptr) std::copy_n(hessian.begin(), tile.size(), hessians + tile.begin);
}

template <class Loss>
void pointwise_rows(Loss loss, size_t output, const Targets& targets, Range rows,
                    GradientArrays arrays) {
  const size_t plane = output * targets.rows();
  for (size_t first = rows.begin; first < rows.end; first += kTile) {
    const double* scores = arrays.scores + plane + first;
    const double* values = targets.column(output) + first;
    store(targets, {first, std::min(first + kTile, rows.end)}, arrays.gradients + plane,
          arrays.hessians != nullptr ? arrays.hessians + plane : nullptr,
          [=](size_t i) HWY_ATTR { return loss.at(scores[i], values[i]); });
  }
}

void pointwise_gradients(PointLoss loss, size_t output, const Targets& targets, Range rows,
                         GradientArrays arrays) {
  loss.visit([&](auto chosen) { pointwise_rows(chosen, output, targets, rows, arrays); });
}

// portable_exp in single precision, for x up to 0. It stops at e^−60, so that no product with the
// result is subnormal and slow.
HWY_INLINE float float_exp(float x) {
  constexpr float kShift = 0x1.8p23F;
  x = x < -60 ? -60 : x;
  const float shifted = x * 0x1.715476p0F + kShift;
  const float k = shifted - kShift;
  const float r = (x - k * 0x1.62ep-1F) - k * 0x1.0bfbe8p-15F;
  const float r2 = r * r;
  const float series = (1 + r) + r2 * ((1.0F / 2 + r * (1.0F / 6)) +
                                       r2 * ((1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720)));
  return series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
}

void softmax_tile(size_t classes, const Targets& targets, Range tile, GradientArrays arrays,
                  bool in_floats) {
  const size_t rows = targets.rows();
  std::array<double, kTile> largest;
  std::array<double, kTile> total{};
  std::copy_n(arrays.scores + tile.begin, tile.size(), largest.begin());
  for (size_t k = 1; k < classes; ++k) {
    const double* scores = arrays.scores + k * rows + tile.begin;
    for (size_t i = 0; i < tile.size(); ++i)
      largest[i] = scores[i] > largest[i] ? scores[i] : largest[i];
  }
  // The exponentials wait in the gradient array until their total is known.
  for (size_t k = 0; k < classes; ++k) {
    const double* scores = arrays.scores + k * rows + tile.begin;
    float* exponentials = arrays.gradients + k * rows + tile.begin;
    if (in_floats) {
      for (size_t i = 0; i < tile.size(); ++i)
        exponentials[i] = float_exp(static_cast<float>(scores[i] - largest[i]));
    } else {
      for (size_t i = 0; i < tile.size(); ++i)
        exponentials[i] = SoftmaxLoss::exponential(scores[i], largest[i]);
    }
    for (size_t i = 0; i < tile.size(); ++i) total[i] += exponentials[i];
  }
  const double* labels = &targets.values[tile.begin];
  const auto class_count = static_cast<double>(classes);
  for (size_t k = 0; k < classes; ++k) {
    const float* exponentials = arrays.gradients + k * rows + tile.begin;
    const auto label = static_cast<double>(k);
    store(targets, tile, arrays.gradients + k * rows, arrays.hessians + k * rows,
          [&](size_t i) HWY_ATTR {
            return SoftmaxLoss::at(exponentials[i] / total[i], labels[i] == label ? 1 : 0,
                                   class_count);
          });
  }
}

void softmax_gradients(size_t classes, const Targets& targets, Range rows, GradientArrays arrays,
                       bool in_floats) {
  for (size_t first = rows.begin; first < rows.end; first += kTile)
    softmax_tile(classes, targets, {first, std::min(first + kTile, rows.end)}, arrays, in_floats);
}

}  // namespace gradfold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold {

HWY_EXPORT(pointwise_gradients);
HWY_EXPORT(softmax_gradients);

void pointwise_gradients(PointLoss loss, size_t output, const Targets& targets, Range rows,
                         GradientArrays arrays) {
  HWY_DYNAMIC_DISPATCH(pointwise_gradients)(loss, output, targets, rows, arrays);
}

void softmax_gradients(size_t classes, const Targets& targets, Range rows, GradientArrays arrays,
                       bool in_floats) {
  HWY_DYNAMIC_DISPATCH(softmax_gradients)(classes, targets, rows, arrays, in_floats);
}

}  // namespace gradfold
#endif
