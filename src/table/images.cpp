#include "table/images.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"

namespace gradfold {
namespace {

template <class T>
void standardise(const T* __restrict values, size_t step, size_t count, float mean, float scale,
                 float* __restrict out) {
  if (step == 1) {  // a loop of its own, so that it vectorises
    for (size_t i = 0; i < count; ++i) out[i] = (static_cast<float>(values[i]) - mean) * scale;
  } else {
    for (size_t i = 0; i < count; ++i)
      out[i] = (static_cast<float>(values[i * step]) - mean) * scale;
  }
}

// Shifts `count` floats by `by` places, and fills the gap with `blank`.
void slide(float* values, ptrdiff_t count, ptrdiff_t by, float blank) {
  by = std::clamp(by, -count, count);
  if (by > 0) std::copy_backward(values, values + count - by, values + count);
  if (by < 0) std::copy(values - by, values + count, values);
  std::fill_n(by > 0 ? values : values + count + by, std::abs(by), blank);
}

}  // namespace

Images Images::of_axes(std::span<const size_t> axes, std::string_view source) {
  const auto fits = [](size_t extent) { return extent > 0 && extent <= 65536; };
  if ((axes.size() != 3 && axes.size() != 4) || !std::all_of(axes.begin() + 1, axes.end(), fits)) {
    fail(
        "{} has the shape ({}), but images are (count, height, width) or (count, channels, height, "
        "width), with sides from 1 to 65536",
        source, fmt::join(axes, ", "));
  }
  if (axes.size() == 3) return {axes[0], {axes[1], axes[2], 1}};
  if (axes[3] <= 4 && axes[1] > 4 && axes[2] > 4)
    return {axes[0], {axes[1], axes[2], axes[3]}, true};
  return {axes[0], {axes[2], axes[3], axes[1]}};
}

void Images::read(size_t index, size_t channels, float mean, float scale, float* planes) const {
  const size_t step = channels_last ? shape.channels : 1;
  for (size_t channel = 0; channel < channels; ++channel, planes += shape.pixels()) {
    const size_t first =
        index * shape.size() + channel % shape.channels * (channels_last ? 1 : shape.pixels());
    bytes != nullptr ? standardise(bytes + first, step, shape.pixels(), mean, scale, planes)
                     : standardise(floats + first, step, shape.pixels(), mean, scale, planes);
  }
}

void flip_and_shift(Shape shape, bool flip, ptrdiff_t down, ptrdiff_t right, float blank,
                    float* planes) {
  const auto width = static_cast<ptrdiff_t>(shape.width);
  for (float* line = planes; line < planes + shape.size(); line += width) {
    if (flip) std::reverse(line, line + width);
    slide(line, width, right, blank);
  }
  for (float* plane = planes; plane < planes + shape.size(); plane += shape.pixels())
    slide(plane, static_cast<ptrdiff_t>(shape.pixels()), down * width, blank);
}

}  // namespace gradfold
