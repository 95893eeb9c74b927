// Convolution and its transpose. Each absorbs a ReLU after it. A convolution also absorbs a max
// pool, or for prediction a batch normalisation.
#include <algorithm>
#include <bit>
#include <cmath>

#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"
#include "ops/convolver.h"
#include "ops/winograd.h"

namespace gradfold {
namespace {

class Filtering : public Layer {
 public:
  bool absorb_relu() override { return relu_ = true; }

  void end_slice(const Pass& pass) const override {
    if (const float* sums = packed_sums(pass)) convolver_->unpack(sums, pass.sum(weight_));
  }

 protected:
  explicit Filtering(Site& site)
      : in_(site.port(site.value(0))),
        geometry_(read_convolution(site.settings, in_.shape, site.type(),
                                   [&](const std::string& name) { return site.shape_of(name); })) {
    std::vector<size_t> shape = geometry_.weight_shape();
    const double bound = 1 / std::sqrt(static_cast<double>(shape[1] * shape[2] * shape[3]));
    if (is_one_dimensional(site.type())) shape.erase(shape.begin() + 2);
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

  const float* bias_in(std::span<const Parameter> parameters) const {
    return bias_ ? parameters[*bias_].values.data() : nullptr;
  }

  float* packed_sums(const Pass& pass) const {
    return pass.training() && pass.sum(weight_) != nullptr ? pass.scratch(sums_at_) : nullptr;
  }

  // Returns the convolver's sums, which a slice's first group starts from zero.
  float* start_sums(const Pass& pass) const {
    float* sums = packed_sums(pass);
    if (sums != nullptr && pass.first == 0) std::fill_n(sums, convolver_->sums_floats(), 0.0F);
    return sums;
  }

  // Takes one sample's output gradient back through the ReLU and into the bias, and returns it.
  View start_backward(const Pass& pass, size_t row) const {
    const View gradient = pass.gradient(out_).of_sample(row);
    if (relu_) gate_by_relu(out_.shape, 1, gradient, pass.value(out_).of_sample(row));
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
  explicit Convolution(Site& site) : Filtering(site) {
    site.blueprint.plan.surround_value(in_, geometry_.halo());
  }

  std::optional<Value> absorb_max_pool(const kernels::Pooling& pooling, MemoryPlan& plan) override {
    if (pooling_ || geometry_.is_depthwise()) return std::nullopt;
    pooling_ = pooling;
    out_ = plan.reshape(out_, pooling.out);
    where_ = plan.add_block(pooling.out, false);
    return out_;
  }

  bool absorb_norm(const ChannelNorm& norm) override {
    if (!geometry_.shared) norm_ = &norm;
    return norm_ != nullptr;
  }

  void settle_memory(MemoryPlan& plan) override {
    const View whole = View::packed(nullptr, unpooled());
    if (ops::Winograd::suits(geometry_)) {
      winograd_.emplace(geometry_);
      plan.need_shared_scratch(winograd_->scratch_floats() + images_at_once() * whole.sample);
    }
    if (has_winograd_gradients()) {
      sums_at_ = plan.add_scratch(winograd_->sums_floats());
      return;
    }
    bind(plan, plan.value_steps(in_), pooling_ ? whole : plan.value_steps(out_),
         plan.gradient_steps(out_));
    if (!pooling_) return;
    plan.need_shared_scratch(
        std::max(whole.sample,
                 convolver_->canvas_floats() + 2 * (out_.shape.size() + out_.shape.pixels() + 1)));
  }

  void repack(std::span<const Parameter> parameters, bool training) override {
    if (norm_ == nullptr || training)
      return pack(parameters[weight_].values.data(), bias_in(parameters), training);
    std::vector<float> filters = parameters[weight_].get();
    std::vector<float> biases =
        bias_ ? parameters[*bias_].get() : std::vector<float>(out_.shape.channels);
    norm_->fold_into(parameters, filters, biases);
    pack(filters.data(), biases.data(), false);
  }

  void forward(const Pass& pass) const override {
    const bool relu = !pooling_ && (relu_ || (norm_ != nullptr && norm_->relu && !pass.training()));
    for_each_batch(pass, [&](Range rows) {
      const View in = pass.value(in_).of_sample(rows.begin);
      const View out = pooling_ ? unpooled_in(pass) : pass.value(out_).of_sample(rows.begin);
      winograd_
          ? winograd_->forward(rows.size(), in, out, relu, winograd_scratch(pass))
          : convolver_->gather(in.data, out.data, false, relu, pooling_ && geometry_.groups == 1);
      for (size_t row = rows.begin; pooling_ && row < rows.end; ++row)
        kernels::max_pool(*pooling_, out.of_sample(row - rows.begin),
                          pass.value(out_).of_sample(row), pass.winners(where_, row), relu_);
    });
  }

  void backward(const Pass& pass) const override {
    if (has_winograd_gradients())
      return for_each_batch(pass, [&](Range rows) { backward_by_tiles(pass, rows); });
    float* sums = start_sums(pass);
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View canvas = in_.learns ? convolver_->start_canvas(pass.shared_scratch()) : View{};
      const float* gradient = start_backward(pass, row).data;
      const float* in = pass.value(in_).of_sample(row).data;
      if (pooling_) {
        backward_by_hits(pass, row, sums, canvas);
      } else {
        if (sums != nullptr) convolver_->correlate(in, gradient, sums);
        if (in_.learns) convolver_->scatter(gradient, canvas);
      }
      if (in_.learns)
        add_images(in_.shape, 1, pass.gradient(in_).of_sample(row), pass.adds(in_), canvas);
    }
  }

  void end_slice(const Pass& pass) const override {
    if (!has_winograd_gradients()) return Filtering::end_slice(pass);
    if (float* sums = packed_sums(pass))
      winograd_->unpack(sums, pass.sum(weight_), pass.shared_scratch());
  }

 private:
  // A pool and a ReLU together leave so few pixels a gradient that it is quicker to visit those.
  bool has_winograd_gradients() const { return winograd_ && !(pooling_ && relu_); }
  size_t images_at_once() const { return winograd_ ? winograd_->images_at_once() : 1; }

  // Calls visit(rows) on as many of the group's samples at a time as the scratch has room for.
  template <class Visit>
  void for_each_batch(const Pass& pass, const Visit& visit) const {
    const size_t most = winograd_ && !pooling_ ? pass.rows() : images_at_once();
    for (size_t batch = 0; batch * most < pass.rows(); ++batch)
      visit(slice_of(pass.rows(), most, batch));
  }

  void pack(const float* weights, const float* bias, bool training) {
    if (winograd_)
      winograd_->pack(weights, bias, training && in_.learns && has_winograd_gradients());
    if (!has_winograd_gradients()) convolver_->pack(weights, bias);
  }

  // The unpooled output lives only in scratch memory, with its channels padded to whole vectors.
  Shape unpooled() const {
    if (!pooling_) return {};
    return {geometry_.small.height, geometry_.small.width,
            round_up(geometry_.small.channels, kernels::float_lanes())};
  }
  View unpooled_in(const Pass& pass) const {
    return View::packed(pass.shared_scratch(), unpooled());
  }
  float* winograd_scratch(const Pass& pass) const {
    return unpooled_in(pass).of_sample(images_at_once()).data;
  }

  void backward_by_tiles(const Pass& pass, Range rows) const {
    const View gradient = pooling_ ? unpooled_in(pass) : pass.gradient(out_).of_sample(rows.begin);
    if (pooling_) zero_images(unpooled(), rows.size(), gradient);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const View given = start_backward(pass, row);
      if (pooling_)
        kernels::max_pool_backward(*pooling_, gradient.of_sample(row - rows.begin), given,
                                   pass.winners(where_, row));
    }
    const View to = in_.learns ? pass.gradient(in_).of_sample(rows.begin) : View{};
    if (in_.learns && !pass.adds(in_)) zero_images(in_.shape, rows.size(), to);
    winograd_->backward(rows.size(), pass.value(in_).of_sample(rows.begin), gradient,
                        {to, packed_sums(pass), pass.first + rows.begin == 0},
                        winograd_scratch(pass));
  }

  // Only the pixels that won their pools have a gradient, so only they are visited.
  void backward_by_hits(const Pass& pass, size_t row, float* sums, View canvas) const {
    const size_t channels = out_.shape.channels;
    const size_t pixels = out_.shape.pixels();
    const float* in = pass.value(in_).of_sample(row).data;
    // The gradients and the winners are turned, so that each channel's lie together.
    float* turned = pass.shared_scratch() + convolver_->canvas_floats();
    kernels::transpose({pixels, channels}, {pass.gradient(out_).of_sample(row).data, channels},
                       {turned, pixels});
    kernels::transpose({pixels, channels}, {pass.value(where_).of_sample(row).data, channels},
                       {turned + out_.shape.size(), pixels});
    auto* hits = reinterpret_cast<kernels::Hit*>(turned + 2 * out_.shape.size());
    for (size_t channel = 0; channel < channels; ++channel) {
      const float* gradient = turned + channel * pixels;
      size_t count = 0;
      for (size_t pixel = 0; pixel < pixels; ++pixel) {
        const auto place = std::bit_cast<int32_t>(gradient[out_.shape.size() + pixel]);
        hits[count] = {convolver_->patch_start(std::max(place, 0)), gradient[pixel]};
        count += place != kernels::kNowhere ? 1 : 0;
      }
      if (sums != nullptr) convolver_->correlate_hits(channel, {hits, count}, in, sums);
      if (in_.learns) convolver_->scatter_hits(channel, {hits, count}, canvas);
    }
  }

  std::optional<ops::Winograd> winograd_;
  std::optional<kernels::Pooling> pooling_;
  Value where_;
  const ChannelNorm* norm_ = nullptr;
};

class TransposedConvolution : public Filtering {
 public:
  explicit TransposedConvolution(Site& site) : Filtering(site) {
    site.blueprint.plan.surround_gradient(out_, geometry_.halo());
  }

  void settle_memory(MemoryPlan& plan) override {
    bind(plan, plan.gradient_steps(out_), plan.gradient_steps(in_), plan.value_steps(in_));
  }

  void repack(std::span<const Parameter> parameters, bool /*training*/) override {
    convolver_->pack(parameters[weight_].values.data(), bias_in(parameters));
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
    float* sums = start_sums(pass);
    for (size_t row = 0; row < pass.rows(); ++row) {
      const float* gradient = start_backward(pass, row).data;
      if (sums != nullptr)
        convolver_->correlate(gradient, pass.value(in_).of_sample(row).data, sums);
      if (in_.learns)
        convolver_->gather(gradient, pass.gradient(in_).of_sample(row).data, pass.adds(in_), false);
    }
  }
};

}  // namespace

std::vector<LayerType> conv_layers() {
  return {{"conv", make_layer<Convolution>},
          {"conv1d", make_layer<Convolution>},
          {"conv_transpose", make_layer<TransposedConvolution>},
          {"conv_transpose1d", make_layer<TransposedConvolution>}};
}

}  // namespace gradfold
