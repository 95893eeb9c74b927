#pragma once

#include <vector>

#include "core/buffer.h"
#include "kernels/convolution.h"
#include "ops/conv_geometry.h"

namespace gradfold::ops {

// A convolution's tables and packed filters, for images with fixed steps. It works on one image at
// a time, and any number of threads may share it.
class Convolver {
 public:
  // Only the views' steps matter. `large` has the geometry's halo, `gathered` is where gather()
  // writes, and `small` is what the other loops read.
  Convolver(const ConvGeometry& geometry, View large, View gathered, View small);

  // `bias`, if not null, goes with the output: that of gather(), or if transposed of scatter().
  void pack(const float* weights, const float* bias);

  // `whole_vectors` says that each pixel has room for its channels rounded up, in one group.
  void gather(const float* large, float* small, bool add, bool relu,
              bool whole_vectors = false) const;

  // The scatters add into a canvas of this many floats, which has the large image's steps.
  size_t canvas_floats() const;
  // Fills the canvas with the bias or with zeros, and returns the image within it.
  View start_canvas(float* canvas) const;
  void scatter(const float* small, View canvas) const;

  // The filters' gradient is summed in a packed form, of this many floats.
  size_t sums_floats() const { return spread_.size(); }
  void correlate(const float* large, const float* small, float* sums) const;
  // Adds the packed sums to a gradient of the weights' own shape.
  void unpack(const float* sums, float* gradient) const;

  // These visit only the pixels of one channel that have a gradient. They cannot be depthwise.
  uint32_t patch_start(size_t pixel) const { return starts_[pixel]; }
  void scatter_hits(size_t channel, std::span<const kernels::Hit> hits, View canvas) const;
  void correlate_hits(size_t channel, std::span<const kernels::Hit> hits, const float* large,
                      float* sums) const;

 private:
  // Where one float of a filter is.
  struct Place {
    uint32_t packed;
    uint32_t weight;
  };

  void list_pixels(View gathered, View small);
  void list_places();
  void pack_depthwise(const float* weights, const float* bias);
  void pack_groups(const float* weights, const float* bias);
  kernels::Patches patches(const std::vector<uint32_t>& starts) const {
    return {starts, runs_, run_length_, vectors_};
  }
  // From the large image's first pixel to a group's first patch.
  ptrdiff_t origin(size_t group) const;
  kernels::Spread spread(size_t group, float* large, const float* small, float* filters) const;

  ConvGeometry geometry_;
  View large_;
  size_t lanes_;
  size_t large_channels_;  // in a group
  size_t small_channels_;
  size_t run_length_;
  std::vector<uint32_t> runs_;
  std::vector<uint32_t> vectors_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> gathered_;
  std::vector<uint32_t> spread_starts_;
  std::vector<uint32_t> spread_pixels_;
  std::vector<Place> places_;  // of one filter's floats, in a patch's order
  size_t stride_;              // between the filters of spread_
  Buffer<float> strips_;
  Buffer<float> spread_;
  Buffer<float> bias_;  // padded for each group or, if transposed, repeated for a line
  bool has_bias_ = false;
};

}  // namespace gradfold::ops
