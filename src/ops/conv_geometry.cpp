#include "ops/conv_geometry.h"

#include <algorithm>

#include "core/fail.h"

namespace gradfold::ops {
namespace {

constexpr double kMostFloats = 1e9;  // offsets are held in 32 bits

void check_range(std::string_view name, int64_t value, int64_t low) {
  constexpr auto kHigh = static_cast<int64_t>(kLongestSide);
  if (value < low || value > kHigh)
    fail_usage("the {} is {}, but must be from {} to {}", name, value, low, kHigh);
}

// The length that the filter covers in `count` consecutive positions.
int64_t covered(Sweep sweep, size_t count) {
  return static_cast<int64_t>((count - 1) * sweep.stride + sweep.span());
}

}  // namespace

ConvGeometry::ConvGeometry(Shape in, size_t channels, std::array<size_t, 2> kernel,
                           const ConvOptions& options, bool is_transposed)
    : groups(options.groups), shared(options.shared_by.has_value()), transposed(is_transposed) {
  std::array<size_t, 2> out{};
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t length = axis == 0 ? in.height : in.width;
    const int64_t after = options.padding[2 * axis + 1];
    Sweep& sweep = axis == 0 ? window.y : window.x;
    sweep = {kernel[axis], options.stride[axis], options.dilation[axis], options.padding[2 * axis]};
    if (length == 0 || length > INT32_MAX)
      fail_usage("the input's {} is {}", axis == 0 ? "height" : "width", length);
    check_range("filter's size", static_cast<int64_t>(sweep.size), 1);
    check_range("stride", static_cast<int64_t>(sweep.stride), 1);
    check_range("dilation", static_cast<int64_t>(sweep.dilation), 1);
    check_range("output padding", static_cast<int64_t>(options.output_padding[axis]), 0);
    for (const int64_t padding : {sweep.padding, after})
      check_range("padding", padding, -static_cast<int64_t>(kLongestSide));
    if (!transposed && options.output_padding[axis] > 0)
      fail_usage("only a transposed convolution has output padding");

    const int64_t room = static_cast<int64_t>(length) + sweep.padding + after - covered(sweep, 1);
    int64_t size = transposed ? covered(sweep, length) - sweep.padding - after +
                                    static_cast<int64_t>(options.output_padding[axis])
                   : room < 0 ? 0
                              : room / static_cast<int64_t>(sweep.stride) + 1;
    if (options.output_size)
      check_range("output size", size = static_cast<int64_t>((*options.output_size)[axis]), 1);
    if (size < 1) {
      fail_usage("a filter that spans {} leaves nothing of the {} {} with the padding {} and {}",
                 sweep.span(), axis == 0 ? "height" : "width", length, sweep.padding, after);
    }
    out[axis] = size;
  }
  if (groups == 0 || in.channels == 0 || channels == 0 || in.channels % groups != 0 ||
      channels % groups != 0)
    fail_usage("{} input and {} output channels do not divide into {} groups", in.channels,
               channels, groups);
  large = in;
  small = {out[0], out[1], channels};
  if (transposed) std::swap(large, small);

  const auto floats = [](auto... factors) { return (static_cast<double>(factors) * ...); };
  const Halo border = halo();
  if (std::max({floats(border.top + large.height + border.bottom,
                       border.left + large.width + border.right, large.channels),
                floats(small.height, small.width, small.channels),
                floats(small.channels, large.channels / groups, kernel[0], kernel[1], 16)}) >
      kMostFloats) {
    fail_usage("a padded image or the filters would hold more than {:.0e} values", kMostFloats);
  }
}

std::array<ptrdiff_t, 2> ConvGeometry::overhang() const {
  return {covered(window.y, small.height) - window.y.padding - static_cast<ptrdiff_t>(large.height),
          covered(window.x, small.width) - window.x.padding - static_cast<ptrdiff_t>(large.width)};
}

Halo ConvGeometry::halo() const {
  const auto positive = [](ptrdiff_t value) {
    return static_cast<size_t>(std::max<ptrdiff_t>(value, 0));
  };
  return {positive(window.y.padding), positive(overhang()[0]), positive(window.x.padding),
          positive(overhang()[1])};
}

}  // namespace gradfold::ops
