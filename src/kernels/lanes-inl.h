// Helpers for loops along a row. Included once for each vector target.
#if defined(GRADFOLD_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADFOLD_KERNELS_LANES_INL_H
#undef GRADFOLD_KERNELS_LANES_INL_H
#else
#define GRADFOLD_KERNELS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <numbers>
#include <type_traits>

#include "core/portable_math.h"
#include "kernels/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// Calls visit(tag, column) on whole vectors from `column` on, then on ever narrower ones.
template <class T, size_t kMost = kLanes<T>, class Visit>
HWY_INLINE void for_each_vector(size_t column, size_t width, const Visit& visit) {
  if constexpr (kMost == kLanes<T>) {
    for (; column + kMost <= width; column += kMost) visit(hn::CappedTag<T, kMost>(), column);
  } else if (column + kMost <= width) {
    visit(hn::CappedTag<T, kMost>(), column);
    column += kMost;
  }
  if constexpr (kMost > 1) {
    if (column < width) for_each_vector<T, kMost / 2>(column, width, visit);
  }
}

// Calls visit(0), visit(1), ... with no loop, so that arrays of vectors can stay in registers.
template <size_t kCount, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
#pragma GCC unroll 32
  for (size_t i = 0; i < kCount; ++i) visit(i);
}

// Keeps the compiler from loading a vector again for each of its uses.
template <class V>
HWY_INLINE V in_register(V vector) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

// For magnitudes below 2^51. Before AVX-512, x86 has no such conversion, so this undoes
// round_to_int.
template <class D>
HWY_INLINE hn::Vec<D> whole_to_double(D d, hn::Vec<hn::RebindToSigned<D>> whole) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3) {
    const auto shift = hn::Set(d, kRoundingShift);
    return hn::Sub(hn::BitCast(d, hn::Add(whole, hn::BitCast(hn::RebindToSigned<D>(), shift))),
                   shift);
  } else {
    return hn::ConvertTo(d, whole);
  }
}

// NaN passes through.
template <class D>
HWY_INLINE hn::Vec<D> relu(D d, hn::Vec<D> x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
}

// Clamps x to ±limit. NaN passes through.
template <class V>
HWY_INLINE V within(V limit, V x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), limit), hn::CopySignToAbs(limit, x), x);
}

// Calls visit(width), with a width that the compiler knows if a row is a few floats.
template <class T, class Visit>
HWY_INLINE void with_known_width(size_t width, const Visit& visit) {
  if constexpr (sizeof(T) == 4 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    if (width == 2) return visit(std::integral_constant<size_t, 2>());
    if (width == 4) return visit(std::integral_constant<size_t, 4>());
    if (width == 8) return visit(std::integral_constant<size_t, 8>());
  }
  visit(width);
}

// exp(−x) for x from 0 up, in half the operations of the general function. A result that would be
// subnormal is 0, as is that of NaN. Each step waits on the last, so several vectors go in step.
template <class D, size_t kCount>
HWY_INLINE std::array<hn::Vec<D>, kCount> exps_of_minus(D d, std::array<hn::Vec<D>, kCount> x) {
  using T = hn::TFromD<D>;
  constexpr bool kFloat = sizeof(T) == 4;
  constexpr int kFraction = kFloat ? 23 : 52;
  // −x = k ln 2 + r. Adding kShift rounds to k, and leaves the exponent of 2^k in the low bits.
  constexpr T kShift = kFloat ? 0x1.8p23 + 127 : 0x1.8p52 + 1023;
  constexpr T kHigh = kFloat ? 0x1.62ep-1 : kLn2High;
  constexpr T kLow = (kLn2High - kHigh) + kLn2Low;
  static constexpr auto kSeries = [] {
    std::array<T, kFloat ? 7 : 13> terms{1};
    for (size_t power = 1; power < terms.size(); ++power) terms[power] = -terms[power - 1] / power;
    return terms;
  }();
  std::array<hn::Vec<D>, kCount> scale;
  std::array<hn::Vec<D>, kCount> series;
  unrolled<kCount>([&](size_t i) HWY_ATTR {
    const auto shifted =
        hn::MulAdd(x[i], hn::Set(d, -std::numbers::log2e_v<T>), hn::Set(d, kShift));
    const auto k = hn::Sub(shifted, hn::Set(d, kShift));
    const auto is_normal = hn::Lt(x[i], hn::Set(d, kFloat ? 87 : 708));
    scale[i] =
        hn::BitCast(d, hn::ShiftLeft<kFraction>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
    scale[i] = hn::IfThenElseZero(is_normal, scale[i]);
    x[i] = hn::MulAdd(k, hn::Set(d, kLow), hn::MulAdd(k, hn::Set(d, kHigh), x[i]));
    x[i] = hn::IfThenElseZero(is_normal, x[i]);
    series[i] = hn::Set(d, kSeries.back());
  });
  unrolled<kSeries.size() - 1>([&](size_t step) HWY_ATTR {
    const auto term = hn::Set(d, kSeries[kSeries.size() - 2 - step]);
    unrolled<kCount>([&](size_t i) HWY_ATTR { series[i] = hn::MulAdd(series[i], x[i], term); });
  });
  unrolled<kCount>([&](size_t i) HWY_ATTR { series[i] = hn::Mul(series[i], scale[i]); });
  return series;
}

template <class D>
HWY_INLINE hn::Vec<D> exp_of_minus(D d, hn::Vec<D> x) {
  return exps_of_minus<D, 1>(d, {x})[0];
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
