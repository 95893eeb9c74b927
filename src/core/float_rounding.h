// Where doubles stop rounding to one float and start rounding to the next.
#pragma once

#include <cmath>
#include <limits>

namespace gradfold {

// The least double that rounds to infinity.
inline constexpr double kFloatOverflow = 0x1.ffffffp127;

// The nearest float, which is infinite past the range of floats.
inline float as_float(double number) {
  if (std::fabs(number) < kFloatOverflow) return static_cast<float>(number);
  return std::isnan(number) ? NAN : number > 0 ? HUGE_VALF : -HUGE_VALF;
}

// The largest double that rounds to `value`.
inline double last_rounding_to(float value) {
  if (std::isinf(value)) return value > 0 ? HUGE_VAL : -kFloatOverflow;
  const double middle = value == std::numeric_limits<float>::max()
                            ? kFloatOverflow
                            : (double{value} + std::nextafter(value, HUGE_VALF)) / 2;
  return as_float(middle) == value ? middle : std::nextafter(middle, -HUGE_VAL);
}

// The largest double that rounds to less than `value`.
inline double last_rounding_below(float value) {
  return value == -HUGE_VALF ? -HUGE_VAL : last_rounding_to(std::nextafter(value, -HUGE_VALF));
}

// Whether every double lies on the same side of `threshold` as the float that it rounds to.
inline bool is_float_edge(double threshold) {
  return threshold == last_rounding_to(as_float(threshold));
}

}  // namespace gradfold
