#pragma once

#include <array>
#include <vector>

#include "gradfold/conv.h"
#include "kernels/image.h"

namespace gradfold::ops {

inline constexpr size_t kLongestSide = 65536;

// A convolution maps the large image to the small one, and a transposed one maps back. Whatever a
// filter covers beyond the large image is 0.
struct ConvGeometry {
  // Throws if the sizes do not work out. `channels` are those of the output.
  ConvGeometry(Shape in, size_t channels, std::array<size_t, 2> kernel, const ConvOptions& options,
               bool is_transposed);

  Shape output() const { return transposed ? large : small; }
  bool is_depthwise() const {
    return groups > 1 && large.channels == groups && small.channels == groups;
  }
  std::vector<size_t> weight_shape() const {
    return {shared ? 1 : small.channels, large.channels / groups, window.y.size, window.x.size};
  }
  // How far the filters reach past the large image's bottom and right; negative if they fall short.
  std::array<ptrdiff_t, 2> overhang() const;
  Halo halo() const;

  Shape large;
  Shape small;
  Window window;
  size_t groups;
  bool shared;
  bool transposed;
};

}  // namespace gradfold::ops
