// 2-D convolution and its transpose, in float and in PyTorch's axis order. No result depends on the
// thread count.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "gradfold/api.h"
#include "gradfold/context.h"

namespace gradfold::ops {

// Contiguous. Images are (batch, channels, height, width).
struct Tensor4 {
  std::span<const float> values;
  std::array<std::size_t, 4> shape;
};

// Pairs are (height, width).
struct ConvOptions {
  std::array<std::size_t, 2> stride{1, 1};
  std::array<std::int64_t, 4> padding{};  // top, bottom, left, right; a negative one crops
  std::array<std::size_t, 2> dilation{1, 1};
  std::size_t groups = 1;
  std::array<std::size_t, 2> output_padding{};  // of a transposed convolution
  // If set, it decides the bottom and the right padding.
  std::optional<std::array<std::size_t, 2>> output_size = {};
  // If set, the weight's first axis is 1, and that filter serves this many channels.
  std::optional<std::size_t> shared_by = {};
  // Lets a 3 × 3 filter on many channels use Winograd's form, which is faster but rounds more.
  bool winograd = false;
};

// The weight of a convolution is (out channels, in channels / groups, height, width). That of a
// transposed one is (in channels, out channels / groups, height, width).
struct Conv {
  Tensor4 input;
  Tensor4 weight;
  std::span<const float> bias = {};  // one for each output channel, or none
  ConvOptions options = {};
};

// Each has the shape of what it is the gradient of. An empty one is not worked out.
struct ConvGradients {
  std::span<float> input = {};
  std::span<float> weight = {};
  std::span<float> bias = {};
};

GRADFOLD_API std::array<std::size_t, 4> conv2d_shape(const Conv& conv);
GRADFOLD_API void conv2d(const Context& context, const Conv& conv, std::span<float> out);
// `gradient` is that of `out`.
GRADFOLD_API void conv2d_backward(const Context& context, const Conv& conv,
                                  std::span<const float> gradient, const ConvGradients& gradients);

GRADFOLD_API std::array<std::size_t, 4> conv_transpose2d_shape(const Conv& conv);
GRADFOLD_API void conv_transpose2d(const Context& context, const Conv& conv, std::span<float> out);
GRADFOLD_API void conv_transpose2d_backward(const Context& context, const Conv& conv,
                                            std::span<const float> gradient,
                                            const ConvGradients& gradients);

}  // namespace gradfold::ops
