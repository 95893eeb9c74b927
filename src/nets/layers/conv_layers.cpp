// Convolution and its transpose. Each absorbs a ReLU after it, and a convolution also a max pool.
#include <algorithm>
#include <cmath>

#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"
#include "ops/convolver.h"

namespace gradfold {
namespace {

class Filtering : public Layer {
 public:
  bool absorb_relu() override { return relu_ = true; }

  void repack(std::span<const Parameter> parameters) override {
    convolver_->pack(parameters[weight_].values.data(),
                     bias_ ? parameters[*bias_].values.data() : nullptr);
  }

  void start_slice(const Pass& pass) const override {
    if (float* sums = packed_sums(pass)) std::fill_n(sums, convolver_->sums_floats(), 0.0F);
  }

  void end_slice(const Pass& pass) const override {
    if (const float* sums = packed_sums(pass)) convolver_->unpack(sums, pass.sum(weight_));
  }

 protected:
  Filtering(Site& site, bool transposed)
      : in_(site.port(site.value(0))),
        geometry_(read_convolution(site.settings, in_.shape, transposed,
                                   [&](const std::string& name) { return site.shape_of(name); })) {
    const std::vector<size_t> shape = geometry_.weight_shape();
    const double bound = 1 / std::sqrt(static_cast<double>(shape[1] * shape[2] * shape[3]));
    weight_ = site.add_parameter("weight", {.shape = shape, .bound = bound});
    if (site.settings.flag("bias", true))
      bias_ = site.add_parameter("bias", {.shape = {geometry_.output().channels}, .bound = bound});
    out_ = site.add_output(geometry_.output(), true);
  }

  void bind(MemoryPlan& plan, View large, View gathered, View small) {
    convolver_ = std::make_unique<ops::Convolver>(geometry_, large, gathered, small);
    sums_at_ = plan.add_scratch(convolver_->sums_floats());
    plan.need_shared_scratch(convolver_->canvas_floats());
  }

  float* packed_sums(const Pass& pass) const {
    return pass.training() && pass.sum(weight_) != nullptr ? pass.scratch(sums_at_) : nullptr;
  }

  // Takes one sample's output gradient back through the ReLU and into the bias, and returns it.
  View start_backward(const Pass& pass, size_t row) const {
    const View gradient = pass.gradient(out_).of_sample(row);
    if (relu_) {
      for_each_plane(
          out_.shape, 1,
          [](kernels::Extent extent, kernels::Rows both, kernels::Rows out) {
            kernels::activate_backward(kernels::Activation::kRelu, extent, {both}, out, both);
          },
          gradient, pass.value(out_).of_sample(row));
    }
    if (float* sum = bias_ ? pass.sum(*bias_) : nullptr) add_up_pixels(out_.shape, gradient, sum);
    return gradient;
  }

  Port in_;
  ops::ConvGeometry geometry_;
  size_t weight_;
  std::optional<size_t> bias_;
  Value out_;
  bool relu_ = false;
  std::unique_ptr<ops::Convolver> convolver_;
  size_t sums_at_ = 0;
};

class Convolution : public Filtering {
 public:
  explicit Convolution(Site& site) : Filtering(site, false) {
    site.blueprint.plan.surround_value(in_, geometry_.halo());
  }

  std::optional<Value> absorb_max_pool(const kernels::Pooling& pooling, MemoryPlan& plan) override {
    if (pooling_ || geometry_.is_depthwise()) return std::nullopt;
    pooling_ = pooling;
    out_ = plan.reshape(out_, pooling.out);
    where_ = plan.add_block(pooling.out, false);
    return out_;
  }

  void settle_memory(MemoryPlan& plan) override {
    const View pooled = View::packed(nullptr, unpooled());
    bind(plan, plan.value_steps(in_), pooling_ ? pooled : plan.value_steps(out_),
         plan.gradient_steps(out_));
    if (!pooling_) return;
    plan.need_shared_scratch(
        std::max(pooled.sample, convolver_->canvas_floats() + 2 * (out_.shape.pixels() + 1)));
  }

  void forward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const float* in = pass.value(in_).of_sample(row).data;
      const View out = pass.value(out_).of_sample(row);
      if (!pooling_) {
        convolver_->gather(in, out.data, false, relu_);
        continue;
      }
      convolver_->gather(in, pass.shared_scratch(), false, false, geometry_.groups == 1);
      kernels::max_pool(*pooling_, View::packed(pass.shared_scratch(), unpooled()), out,
                        pass.winners(where_, row), relu_);
    }
  }

  void backward(const Pass& pass) const override {
    float* sums = packed_sums(pass);
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View canvas = in_.learns ? convolver_->start_canvas(pass.shared_scratch()) : View{};
      if (pooling_) {
        backward_pooled(pass, row, sums, canvas);
      } else {
        const float* gradient = start_backward(pass, row).data;
        if (sums != nullptr)
          convolver_->correlate(pass.value(in_).of_sample(row).data, gradient, sums);
        if (in_.learns) convolver_->scatter(gradient, canvas);
      }
      if (in_.learns)
        add_images(in_.shape, 1, pass.gradient(in_).of_sample(row), pass.adds(in_), canvas);
    }
  }

 private:
  // The unpooled output lives only in scratch memory, with its channels padded to whole vectors.
  Shape unpooled() const {
    return {geometry_.small.height, geometry_.small.width,
            round_up(geometry_.small.channels, kernels::float_lanes())};
  }

  // Only the pixels that won their pools have a gradient, so only they are visited.
  void backward_pooled(const Pass& pass, size_t row, float* sums, View canvas) const {
    const size_t channels = out_.shape.channels;
    const size_t size = out_.shape.size();
    const float* gradient = pass.gradient(out_).of_sample(row).data;
    const float* in = pass.value(in_).of_sample(row).data;
    const int32_t* places = pass.winners(where_, row);
    float* bias_sum = bias_ ? pass.sum(*bias_) : nullptr;
    auto* hits =
        reinterpret_cast<kernels::Hit*>(pass.shared_scratch() + convolver_->canvas_floats());
    for (size_t channel = 0; channel < channels; ++channel) {
      size_t count = 0;
      for (size_t at = channel; at < size; at += channels) {
        hits[count] = {static_cast<uint32_t>(places[at]), gradient[at]};
        count += places[at] != kernels::kNowhere ? 1 : 0;
      }
      float total = 0;
      for (kernels::Hit& hit : std::span(hits, count)) {
        hit.start = convolver_->patch_start(hit.start);
        total += hit.gradient;
      }
      if (bias_sum != nullptr) bias_sum[channel] += total;
      if (sums != nullptr) convolver_->correlate_hits(channel, {hits, count}, in, sums);
      if (in_.learns) convolver_->scatter_hits(channel, {hits, count}, canvas);
    }
  }

  std::optional<kernels::Pooling> pooling_;
  Value where_;
};

class TransposedConvolution : public Filtering {
 public:
  explicit TransposedConvolution(Site& site) : Filtering(site, true) {
    site.blueprint.plan.surround_gradient(out_, geometry_.halo());
  }

  void settle_memory(MemoryPlan& plan) override {
    bind(plan, plan.gradient_steps(out_), plan.gradient_steps(in_), plan.value_steps(in_));
  }

  void forward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View canvas = convolver_->start_canvas(pass.shared_scratch());
      convolver_->scatter(pass.value(in_).of_sample(row).data, canvas);
      for_each_plane(
          out_.shape, 1,
          [&](kernels::Extent extent, kernels::Rows out, kernels::Rows sums) {
            relu_ ? kernels::activate(kernels::Activation::kRelu, extent, out, sums)
                  : kernels::combine(extent, {out}, sums);
          },
          pass.value(out_).of_sample(row), canvas);
    }
  }

  void backward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const float* gradient = start_backward(pass, row).data;
      if (float* sums = packed_sums(pass))
        convolver_->correlate(gradient, pass.value(in_).of_sample(row).data, sums);
      if (in_.learns)
        convolver_->gather(gradient, pass.gradient(in_).of_sample(row).data, pass.adds(in_), false);
    }
  }
};

}  // namespace

std::vector<LayerType> conv_layers() {
  return {{"conv", make_layer<Convolution>}, {"conv_transpose", make_layer<TransposedConvolution>}};
}

}  // namespace gradfold
