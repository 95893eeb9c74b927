#pragma once

#include "core/buffer.h"
#include "kernels/winograd_tiles.h"
#include "ops/conv_geometry.h"

namespace gradfold::ops {

// A 3 × 3 convolution in Winograd's form, which makes up to four times fewer multiplications. An
// image's result does not depend on the images beside it. Any number of threads may share one, each
// with its own `scratch`.
class Winograd {
 public:
  // Whether the form applies, and saves more than its transforms cost.
  static bool suits(const ConvGeometry& geometry);

  explicit Winograd(const ConvGeometry& geometry);

  // How many images make products long enough to be efficient.
  size_t images_at_once() const;
  size_t scratch_floats() const;

  // `bias` may be null. The input's gradient needs `for_backward`.
  void pack(const float* weights, const float* bias, bool for_backward);

  void forward(size_t images, View in, View out, bool relu, float* scratch) const;

  // The filters' gradient is summed in a packed form, of this many floats.
  size_t sums_floats() const { return filters_.size(); }
  struct Gradients {
    View in;  // is added to, unless its data is null
    float* sums = nullptr;
    bool are_sums_new = false;  // so they are overwritten
  };
  void backward(size_t images, View in, View out_gradient, Gradients to, float* scratch) const;
  // Adds the packed sums to a gradient of the weights' own shape, and spoils them.
  void unpack(float* sums, float* gradient, float* scratch) const;

 private:
  struct Workspace;

  size_t inputs() const { return in_.shape.channels; }
  size_t outputs() const { return out_.shape.channels; }
  size_t tiles_in_image() const { return in_.down * in_.across; }
  Workspace workspace(float* scratch) const;
  kernels::TiledImages filter_tiles(float* taps, float* planes) const;

  kernels::TileGrid in_;
  kernels::TileGrid out_;
  size_t filter_plane_;
  Buffer<float> filters_;  // (36, inputs, outputs)
  Buffer<float> turned_;   // (36, outputs, inputs)
  Buffer<float> taps_;     // (inputs, 9, outputs), and then one pixel
  Buffer<float> bias_;
};

}  // namespace gradfold::ops
