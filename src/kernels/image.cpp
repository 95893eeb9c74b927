#include "kernels/image.h"

#include <algorithm>

namespace gradfold {
namespace {

bool has_no_gaps(Shape shape, View image) { return image.line == shape.width * image.pixel; }

}  // namespace

void add_images(Shape shape, size_t samples, View to, bool add, View from, float scale) {
  for_each_plane(
      shape, samples,
      [&](kernels::Extent extent, kernels::Rows out, kernels::Rows in) {
        kernels::combine(extent, {out, add}, in, scale);
      },
      to, from);
}

void zero_images(Shape shape, size_t samples, View images) {
  for_each_plane(
      shape, samples,
      [](kernels::Extent extent, kernels::Rows rows) {
        for (size_t row = 0; row < extent.rows; ++row) std::fill_n(rows[row], extent.width, 0.0F);
      },
      images);
}

void gate_by_relu(Shape shape, size_t samples, View gradient, View output) {
  for_each_plane(
      shape, samples,
      [](kernels::Extent extent, kernels::Rows both, kernels::Rows out) {
        kernels::activate_backward(kernels::Activation::kRelu, extent, {both}, out, both);
      },
      gradient, output);
}

void add_up_pixels(Shape shape, View image, float* sum) {
  for (size_t y = 0; y < shape.height; ++y)
    kernels::add_up_rows({shape.width, shape.channels}, image.pixels_of(y), sum);
}

void from_planes(Shape shape, const float* planes, View image) {
  if (image.pixel == 1)
    return kernels::combine({shape.height, shape.width}, {{image.data, image.line}},
                            {planes, shape.width});
  const size_t lines = has_no_gaps(shape, image) ? 1 : shape.height;
  for (size_t y = 0; y < lines; ++y)
    kernels::transpose({shape.channels, shape.pixels() / lines},
                       {planes + y * shape.width, shape.pixels()}, image.pixels_of(y));
}

void to_planes(Shape shape, View image, float* planes) {
  if (image.pixel == 1)
    return kernels::combine({shape.height, shape.width}, {{planes, shape.width}},
                            {image.data, image.line});
  const size_t lines = has_no_gaps(shape, image) ? 1 : shape.height;
  for (size_t y = 0; y < lines; ++y)
    kernels::transpose({shape.pixels() / lines, shape.channels}, image.pixels_of(y),
                       {planes + y * shape.width, shape.pixels()});
}

}  // namespace gradfold
