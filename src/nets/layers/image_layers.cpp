// Pooling, normalisation, and the way between images and vectors.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"

namespace gradfold {
namespace {

class Pool : public Layer {
 public:
  Pool(Site& site, const kernels::Pooling& pooling, bool largest)
      : pooling_(pooling), in_(site.port(site.value(0))) {
    if (largest) where_ = site.new_value(pooling.out, false);
    out_ = site.add_output(pooling.out, in_.learns);
  }

  void forward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View in = pass.value(in_).of_sample(row);
      const View out = pass.value(out_).of_sample(row);
      where_ ? kernels::max_pool(pooling_, in, out, pass.winners(*where_, row), false)
             : kernels::average_pool(pooling_, in, out);
    }
  }

  void backward(const Pass& pass) const override {
    if (!pass.adds(in_)) {
      for_each_plane(
          in_.shape, pass.rows(),
          [](kernels::Extent extent, kernels::Rows rows) {
            for (size_t row = 0; row < extent.rows; ++row)
              std::fill_n(rows[row], extent.width, 0.0F);
          },
          pass.gradient(in_));
    }
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View to = pass.gradient(in_).of_sample(row);
      const View from = pass.gradient(out_).of_sample(row);
      where_ ? kernels::max_pool_backward(pooling_, to, from, pass.winners(*where_, row))
             : kernels::average_pool_backward(pooling_, to, from);
    }
  }

 private:
  kernels::Pooling pooling_;
  Port in_;
  std::optional<Value> where_;
  Value out_;
};

template <bool kLargest, bool kGlobal>
std::unique_ptr<Layer> add_pool(Site& site) {
  const kernels::Pooling pooling = read_pooling(site.settings, site.value(0).shape, kGlobal);
  Layer* source = kLargest ? site.sole_source() : nullptr;
  const std::optional<Value> pooled =
      source != nullptr ? source->absorb_max_pool(pooling, site.blueprint.plan) : std::nullopt;
  if (!pooled) return std::make_unique<Pool>(site, pooling, kLargest);
  site.set_absorbed(*pooled);
  return nullptr;
}

// The values keep PyTorch's order: (channels, height, width).
template <bool kFlat>
class Reshaping : public Layer {
 public:
  explicit Reshaping(Site& site) : in_(site.port(site.value(0))) {
    out_ = site.add_output(kFlat ? Shape{.channels = in_.shape.size()} : read_shape(site.settings),
                           in_.learns);
    if (out_.shape.size() != in_.shape.size())
      fail("its input of {} does not fill {}", describe(in_.shape), describe(out_.shape));
    site.blueprint.plan.need_shared_scratch(2 * in_.shape.size());
  }

  void forward(const Pass& pass) const override {
    move(pass, in_.shape, pass.value(in_), out_.shape, pass.value(out_), false);
  }

  void backward(const Pass& pass) const override {
    move(pass, out_.shape, pass.gradient(out_), in_.shape, pass.gradient(in_), pass.adds(in_));
  }

 private:
  static void move(const Pass& pass, Shape from_shape, View from, Shape to_shape, View to,
                   bool add) {
    float* scratch = pass.shared_scratch();
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View result =
          add ? View::packed(scratch + to_shape.size(), to_shape) : to.of_sample(row);
      // A vector is already in PyTorch's order, so it needs no scratch copy.
      float* planes = from_shape.pixels() == 1 ? from.of_sample(row).data
                      : to_shape.pixels() == 1 ? result.data
                                               : scratch;
      if (from_shape.pixels() > 1) to_planes(from_shape, from.of_sample(row), planes);
      if (planes != result.data) from_planes(to_shape, planes, result);
      if (add) add_images(to_shape, 1, to.of_sample(row), true, result);
    }
  }

  Port in_;
  Value out_;
};

class GroupNorm : public Layer {
 public:
  explicit GroupNorm(Site& site) : in_(site.port(site.value(0))), channels_(in_.shape.channels) {
    groups_ = site.settings.count("groups", 1, kMostValues);
    if (channels_ % groups_ != 0)
      fail("{} channels do not divide into {} groups", channels_, groups_);
    weight_ = site.add_parameter("weight", {.shape = {channels_}, .centre = 1});
    bias_ = site.add_parameter("bias", {.shape = {channels_}});
    centred_ = site.new_value(in_.shape, false);
    scales_ = site.new_value({.channels = channels_}, false);
    out_ = site.add_output(in_.shape, true);
    site.blueprint.plan.need_shared_scratch(3 * channels_);
  }

  void forward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View in = pass.value(in_).of_sample(row);
      const View centred = pass.value(centred_).of_sample(row);
      float* scales = pass.value(scales_).rows()[row];
      const auto [means, squares, factors] = zeroed_scratch(pass);
      add_up_pixels(in_.shape, in, means);
      average_groups(means, -1);
      std::fill_n(factors, channels_, 1.0F);
      kernels::add_scaled_channels(in_.shape, centred, false, {in, factors}, {}, means);
      kernels::add_up_products(in_.shape, centred, centred, squares);
      average_groups(squares, 1);
      for (size_t c = 0; c < channels_; ++c) {
        scales[c] = 1 / std::sqrt(squares[c] + kGroupNormEpsilon);
        factors[c] = scales[c] * pass.weights(weight_)[c];
      }
      kernels::add_scaled_channels(in_.shape, pass.value(out_).of_sample(row), false,
                                   {centred, factors}, {}, pass.weights(bias_));
    }
  }

  void backward(const Pass& pass) const override {
    float* weight_sum = pass.sum(weight_);
    float* bias_sum = pass.sum(bias_);
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View gradient = pass.gradient(out_).of_sample(row);
      const View centred = pass.value(centred_).of_sample(row);
      const float* scales = pass.value(scales_).rows()[row];
      const auto [sums, products, factors] = zeroed_scratch(pass);
      add_up_pixels(in_.shape, gradient, sums);
      kernels::add_up_products(in_.shape, gradient, centred, products);
      for (size_t c = 0; c < channels_; ++c) {
        if (weight_sum != nullptr) weight_sum[c] += products[c] * scales[c];
        if (bias_sum != nullptr) bias_sum[c] += sums[c];
        factors[c] = scales[c] * pass.weights(weight_)[c];
        sums[c] *= factors[c];
        products[c] *= factors[c] * scales[c] * scales[c];
      }
      if (!in_.learns) continue;
      // The gradient also flows through each group's mean and variance.
      average_groups(sums, -1);
      average_groups(products, -1);
      kernels::add_scaled_channels(in_.shape, pass.gradient(in_).of_sample(row), pass.adds(in_),
                                   {gradient, factors}, {centred, products}, sums);
    }
  }

 private:
  std::array<float*, 3> zeroed_scratch(const Pass& pass) const {
    float* scratch = pass.shared_scratch();
    std::fill_n(scratch, 3 * channels_, 0.0F);
    return {scratch, scratch + channels_, scratch + 2 * channels_};
  }

  // Turns each channel's sum over the pixels into `factor` times its group's mean.
  void average_groups(float* sums, float factor) const {
    const size_t size = channels_ / groups_;
    for (float* group = sums; group < sums + channels_; group += size)
      std::fill_n(group, size,
                  factor * std::accumulate(group, group + size, 0.0F) /
                      static_cast<float>(size * in_.shape.pixels()));
  }

  Port in_;
  size_t channels_;
  size_t groups_;
  size_t weight_;
  size_t bias_;
  Value centred_;
  Value scales_;  // 1 / deviation, for each channel
  Value out_;
};

}  // namespace

std::vector<LayerType> image_layers() {
  return {{"max_pool", add_pool<true, false>},       {"average_pool", add_pool<false, false>},
          {"global_max_pool", add_pool<true, true>}, {"global_average_pool", add_pool<false, true>},
          {"flatten", make_layer<Reshaping<true>>},  {"reshape", make_layer<Reshaping<false>>},
          {"group_norm", make_layer<GroupNorm>}};
}

}  // namespace gradfold
