// Pooling, and the way between images and vectors.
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
    if (!pass.adds(in_)) zero_images(in_.shape, pass.rows(), pass.gradient(in_));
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

template <bool kLargest>
std::unique_ptr<Layer> add_pool(Site& site) {
  const kernels::Pooling pooling = read_pooling(site.settings, site.value(0).shape, site.type());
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

}  // namespace

std::vector<LayerType> image_layers() {
  return {{"max_pool", add_pool<true>},
          {"average_pool", add_pool<false>},
          {"max_pool1d", add_pool<true>},
          {"average_pool1d", add_pool<false>},
          {"global_max_pool", add_pool<true>},
          {"global_average_pool", add_pool<false>},
          {"flatten", make_layer<Reshaping<true>>},
          {"reshape", make_layer<Reshaping<false>>}};
}

}  // namespace gradfold
