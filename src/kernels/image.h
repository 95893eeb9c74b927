// Images in memory, channels last, as windows on padded buffers.
#pragma once

#include <cstddef>

#include "kernels/elementwise.h"

namespace gradfold {

// One sample's values. A vector is an image of one pixel.
struct Shape {
  size_t height = 1;
  size_t width = 1;
  size_t channels = 0;

  size_t pixels() const { return height * width; }
  size_t size() const { return pixels() * channels; }
  bool operator==(const Shape&) const = default;
};

// Pixels of zeros kept around an image, so that padding costs no copy.
struct Halo {
  size_t top = 0;
  size_t bottom = 0;
  size_t left = 0;
  size_t right = 0;
};

// Vector loops may read this many floats past the end of an image.
inline constexpr size_t kImageSlack = 16;

// The steps are in floats.
struct View {
  float* data = nullptr;
  size_t sample = 0;
  size_t line = 0;
  size_t pixel = 0;

  static View packed(float* data, Shape shape) {
    return {data, shape.size(), shape.width * shape.channels, shape.channels};
  }

  View of_sample(size_t index) const { return {data + index * sample, sample, line, pixel}; }
  kernels::Rows rows() const { return {data, sample}; }
  kernels::Rows pixels_of(size_t y) const { return {data + y * line, pixel}; }
};

// How a filter or a pool moves along one axis.
struct Sweep {
  size_t size = 1;
  size_t stride = 1;
  size_t dilation = 1;
  ptrdiff_t padding = 0;  // before the image; negative crops

  size_t span() const { return (size - 1) * dilation + 1; }
};

struct Window {
  Sweep y;
  Sweep x;
};

// Calls visit(extent, rows of each view...) until `samples` samples of `shape` are covered.
template <class Visit, class... Views>
void for_each_plane(Shape shape, size_t samples, const Visit& visit, const Views&... views) {
  const bool whole_lines = shape.width == 1 || ((views.pixel == shape.channels) && ...);
  const size_t line = shape.width * shape.channels;
  if (whole_lines && (shape.height == 1 || ((views.line == line) && ...)))
    return visit(kernels::Extent{samples, shape.size()}, views.rows()...);
  for (size_t sample = 0; sample < samples; ++sample) {
    if (whole_lines) {
      visit(kernels::Extent{shape.height, line},
            kernels::Rows{views.of_sample(sample).data, views.line}...);
      continue;
    }
    for (size_t y = 0; y < shape.height; ++y)
      visit(kernels::Extent{shape.width, shape.channels}, views.of_sample(sample).pixels_of(y)...);
  }
}

// to (+)= scale × from
void add_images(Shape shape, size_t samples, View to, bool add, View from, float scale = 1);
void zero_images(Shape shape, size_t samples, View images);
// Zeroes the gradient wherever the output of a ReLU is 0.
void gate_by_relu(Shape shape, size_t samples, View gradient, View output);
// Adds one image's pixels to `sum`, which has one value for each channel.
void add_up_pixels(Shape shape, View image, float* sum);

// Between one image and planes of (channels, height, width), which is PyTorch's order.
void from_planes(Shape shape, const float* planes, View image);
void to_planes(Shape shape, View image, float* planes);

}  // namespace gradfold
