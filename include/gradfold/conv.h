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

/// Contiguous. Images are (batch, channels, height, width).
struct Tensor4 {
  std::span<const float> values;     ///< row-major
  std::array<std::size_t, 4> shape;  ///< the length of each axis
};

/// Pairs are (height, width).
struct ConvOptions {
  std::array<std::size_t, 2> stride{1, 1};      ///< how far the filter moves at a time
  std::array<std::int64_t, 4> padding{};        ///< top, bottom, left, right; a negative one crops
  std::array<std::size_t, 2> dilation{1, 1};    ///< how far apart its taps lie
  std::size_t groups = 1;                       ///< parts of the channels, which do not mix
  std::array<std::size_t, 2> output_padding{};  ///< of a transposed convolution
  /// If set, it decides the bottom and the right padding.
  std::optional<std::array<std::size_t, 2>> output_size = {};
  /// If set, the weight's first axis is 1, and that filter serves this many channels.
  std::optional<std::size_t> shared_by = {};
  /// Lets a 3 × 3 filter on many channels use Winograd's form, which is faster but rounds more.
  bool winograd = false;
};

/// The weight of a convolution is (out channels, in channels / groups, height, width). That of a
/// transposed one is (in channels, out channels / groups, height, width). Every function below
/// throws, and shows the shapes, if they do not fit.
struct Conv {
  Tensor4 input;                     ///< (batch, channels, height, width)
  Tensor4 weight;                    ///< the filters
  std::span<const float> bias = {};  ///< one for each output channel, or none
  ConvOptions options = {};          ///< how they slide
};

/// Each has the shape of what it is the gradient of. An empty one is not worked out.
struct ConvGradients {
  std::span<float> input = {};   ///< of the images
  std::span<float> weight = {};  ///< of the filters
  std::span<float> bias = {};    ///< of the bias
};

/// Returns the shape of the result: (batch, out channels, height, width).
GRADFOLD_API std::array<std::size_t, 4> conv2d_shape(const Conv& conv);
/// Writes the result to `out`.
GRADFOLD_API void conv2d(const Context& context, const Conv& conv, std::span<float> out);
/// Overwrites `gradients`, given the `gradient` of the result.
GRADFOLD_API void conv2d_backward(const Context& context, const Conv& conv,
                                  std::span<const float> gradient, const ConvGradients& gradients);

/// As conv2d_shape(), for the transpose.
GRADFOLD_API std::array<std::size_t, 4> conv_transpose2d_shape(const Conv& conv);
/// Applies the adjoint of conv2d(), which makes images larger where that makes them smaller.
GRADFOLD_API void conv_transpose2d(const Context& context, const Conv& conv, std::span<float> out);
/// As conv2d_backward(), for the transpose.
GRADFOLD_API void conv_transpose2d_backward(const Context& context, const Conv& conv,
                                            std::span<const float> gradient,
                                            const ConvGradients& gradients);

}  // namespace gradfold::ops
