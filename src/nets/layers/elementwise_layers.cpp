// The layers without weights that treat every place alike.
#include <algorithm>

#include "core/fail.h"
#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"

namespace gradfold {
namespace {

using kernels::Activation;
using kernels::Extent;
using kernels::Rows;

// to (+)= scale × a × b
void add_product(const Pass& pass, Shape shape, View to, bool add, View a, View b,
                 float scale = 1) {
  for_each_plane(
      shape, pass.rows(),
      [&](Extent extent, Rows out, Rows left, Rows right) {
        kernels::combine(extent, {out, add}, left, scale, right);
      },
      to, a, b);
}

Value channels_of(Value whole, size_t first_channel, size_t channels) {
  whole.first_channel += first_channel;
  whole.shape.channels = channels;
  return whole;
}

// The output is some of the input's own memory, so neither pass has work to do.
std::unique_ptr<Layer> add_slice(Site& site) {
  const Value whole = site.value(0);
  const size_t offset = site.settings.count("offset", 0, kMostValues, 0);
  const size_t channels = whole.shape.channels;
  const size_t size =
      site.settings.count("size", 1, kMostValues, channels - std::min(offset, channels - 1));
  if (offset + size > channels)
    fail("it takes {} from the offset {}, but its input has {}", size, offset, channels);
  site.set_output(channels_of(whole, offset, size), true);
  return nullptr;
}

class Joining : public Layer {
 protected:
  Joining(Site& site, bool same_channels) : ins_(site.inputs()) {
    Shape shape = site.value(0).shape;
    shape.channels = 0;
    bool learns = false;
    for (size_t i = 0; i < ins_.size(); ++i) {
      ins_[i] = site.port(site.value(i));
      const Shape first = ins_[0].shape;
      const Shape other = ins_[i].shape;
      if (other.height != first.height || other.width != first.width ||
          (same_channels && other != first))
        fail("its inputs must match, but the first is {} and number {} is {}", describe(first),
             i + 1, describe(other));
      shape.channels = same_channels ? other.channels : shape.channels + other.channels;
      learns = learns || ins_[i].learns;
    }
    out_ = site.add_output(shape, learns);
  }

  std::vector<Port> ins_;
  Value out_;
};

class Concatenation : public Joining {
 public:
  explicit Concatenation(Site& site) : Joining(site, false) {}

  void forward(const Pass& pass) const override {
    size_t at = 0;
    for (const Port& in : ins_) {
      add_images(in.shape, pass.rows(), pass.value(channels_of(out_, at, in.shape.channels)), false,
                 pass.value(in));
      at += in.shape.channels;
    }
  }

  void backward(const Pass& pass) const override {
    size_t at = 0;
    for (const Port& in : ins_) {
      if (in.learns)
        add_images(in.shape, pass.rows(), pass.gradient(in), pass.adds(in),
                   pass.gradient(channels_of(out_, at, in.shape.channels)));
      at += in.shape.channels;
    }
  }
};

class Sum : public Joining {
 public:
  explicit Sum(Site& site) : Joining(site, true) {
    const std::vector<double> scales = site.settings.reals("scales");
    if (!scales.empty() && scales.size() != ins_.size())
      fail("it has {} scales for {} inputs", scales.size(), ins_.size());
    scales_.assign(scales.begin(), scales.end());
    scales_.resize(ins_.size(), 1);
  }

  void forward(const Pass& pass) const override {
    for (size_t i = 0; i < ins_.size(); ++i)
      add_images(out_.shape, pass.rows(), pass.value(out_), i > 0, pass.value(ins_[i]), scales_[i]);
  }

  void backward(const Pass& pass) const override {
    for (size_t i = 0; i < ins_.size(); ++i) {
      if (ins_[i].learns)
        add_images(out_.shape, pass.rows(), pass.gradient(ins_[i]), pass.adds(ins_[i]),
                   pass.gradient(out_), scales_[i]);
    }
  }

 private:
  std::vector<float> scales_;
};

class Product : public Joining {
 public:
  explicit Product(Site& site)
      : Joining(site, true), scale_(static_cast<float>(site.settings.real("scale", 1))) {}

  void forward(const Pass& pass) const override {
    add_product(pass, out_.shape, pass.value(out_), false, pass.value(ins_[0]), pass.value(ins_[1]),
                scale_);
  }

  void backward(const Pass& pass) const override {
    for (size_t i = 0; i < 2; ++i) {
      if (!ins_[i].learns) continue;
      add_product(pass, out_.shape, pass.gradient(ins_[i]), pass.adds(ins_[i]), pass.gradient(out_),
                  pass.value(ins_[1 - i]), scale_);
    }
  }

 private:
  float scale_;
};

// The input is some equal parts, such as a position's two views, and each part's halves multiply.
class Pairwise : public Layer {
 public:
  explicit Pairwise(Site& site)
      : parts_(site.settings.count("parts", 1, kMostValues, 2)),
        scale_(static_cast<float>(site.settings.real("scale", 1))) {
    Value input = site.vector(0);
    if (input.shape.channels % (2 * parts_) != 0)
      fail("its input of {} is not {} parts of two equal halves", input.shape.channels, parts_);
    half_ = input.shape.channels / (2 * parts_);
    if (const auto handed = site.take_activation()) {
      activation_ = handed->activation;
      input = handed->input;
    }
    in_ = site.port(input);
    out_ = site.add_output({.channels = parts_ * half_}, in_.learns);
  }

  void forward(const Pass& pass) const override {
    const Extent extent{pass.rows(), half_};
    for (size_t part = 0; part < parts_; ++part) {
      const Rows in = pass.value(in_).rows().from(0, 2 * part * half_);
      const Rows out = pass.value(out_).rows().from(0, part * half_);
      activation_ ? kernels::multiply_halves(*activation_, extent, out, in, scale_)
                  : kernels::combine(extent, {out}, in, scale_, in.from(0, half_));
    }
  }

  void backward(const Pass& pass) const override {
    const Extent extent{pass.rows(), half_};
    const bool add = pass.adds(in_);
    for (size_t part = 0; part < parts_; ++part) {
      const Rows in = pass.value(in_).rows().from(0, 2 * part * half_);
      const Rows to = pass.gradient(in_).rows().from(0, 2 * part * half_);
      const Rows gradient = pass.gradient(out_).rows().from(0, part * half_);
      if (activation_) {
        kernels::multiply_halves_backward(*activation_, extent, {to, add}, in, gradient, scale_);
        continue;
      }
      kernels::combine(extent, {to, add}, gradient, scale_, in.from(0, half_));
      kernels::combine(extent, {to.from(0, half_), add}, gradient, scale_, in);
    }
  }

 private:
  size_t parts_;
  float scale_;
  size_t half_;
  std::optional<Activation> activation_;  // is applied to the input
  Port in_;
  Value out_;
};

// A layer whose output has its one input's shape, and its memory too if nothing else needs that.
class Mapping : public Layer {
 protected:
  Mapping(Site& site, bool keeps_input) {
    in_place_ = !keeps_input && site.may_overwrite_input();
    in_ = in_place_ ? Port{site.value(0)} : site.port(site.value(0));
    out_ = in_place_ ? in_ : site.new_value(in_.shape, in_.learns);
  }

  bool adds(const Pass& pass) const { return !in_place_ && pass.adds(in_); }

  bool in_place_;
  Port in_;
  Value out_;
};

class Activating : public Mapping {
 public:
  Activating(Site& site, Activation activation)
      : Mapping(site, kernels::derives_from_input(activation)), activation_(activation) {
    site.set_output(out_, !kernels::derives_from_input(activation));
  }

  std::optional<HandedActivation> hand_over(MemoryPlan& plan) override {
    if (!in_place_) plan.withdraw(in_.writer, out_);
    return HandedActivation{activation_, in_};
  }

  void forward(const Pass& pass) const override {
    for_each_plane(
        out_.shape, pass.rows(),
        [&](Extent extent, Rows out, Rows in) { kernels::activate(activation_, extent, out, in); },
        pass.value(out_), pass.value(in_));
  }

  void backward(const Pass& pass) const override {
    for_each_plane(
        out_.shape, pass.rows(),
        [&](Extent extent, Rows to, Rows known, Rows gradient) {
          kernels::activate_backward(activation_, extent, {to, adds(pass)}, known, gradient);
        },
        pass.gradient(in_), pass.value(kernels::derives_from_input(activation_) ? in_ : out_),
        pass.gradient(out_));
  }

 private:
  Activation activation_;
};

template <Activation kActivation>
std::unique_ptr<Layer> add_activation(Site& site) {
  Layer* source = site.sole_source();
  if (kActivation != Activation::kRelu || source == nullptr || !source->absorb_relu())
    return std::make_unique<Activating>(site, kActivation);
  site.set_absorbed(site.value(0));
  return nullptr;
}

class Dropout : public Mapping {
 public:
  explicit Dropout(Site& site) : Mapping(site, false), layer_(site.blueprint.layers.size()) {
    const double rate = site.settings.real("rate");
    if (rate < 0 || rate > 0.999) fail("rate must be from 0 to 0.999; got {}", rate);
    threshold_ = static_cast<uint16_t>(rate * 65536);
    mask_ = site.new_value(in_.shape, false);
    site.set_output(out_);
  }

  void forward(const Pass& pass) const override {
    if (!pass.training()) {
      if (!in_place_) add_images(out_.shape, pass.rows(), pass.value(out_), false, pass.value(in_));
      return;
    }
    const size_t size = out_.shape.size();
    const float scale = 65536.0F / static_cast<float>(65536 - threshold_);
    for (size_t row = 0; row < pass.rows(); ++row) {
      const Random random = pass.random.branch(layer_).branch(pass.samples[row]);
      float* mask = pass.value(mask_).rows()[row];
      uint64_t bits = 0;
      for (size_t i = 0; i < size; ++i, bits >>= 16) {
        if (i % 4 == 0) bits = random.bits(i);
        mask[i] = static_cast<float>(static_cast<uint16_t>(bits) >= threshold_) * scale;
      }
    }
    add_product(pass, out_.shape, pass.value(out_), false, pass.value(in_), pass.value(mask_));
  }

  void backward(const Pass& pass) const override {
    add_product(pass, out_.shape, pass.gradient(in_), adds(pass), pass.gradient(out_),
                pass.value(mask_));
  }

 private:
  size_t layer_;
  uint16_t threshold_;
  Value mask_;
};

}  // namespace

std::vector<LayerType> elementwise_layers() {
  return {{"slice", add_slice},
          {"concat", make_layer<Concatenation>, 1, SIZE_MAX},
          {"add", make_layer<Sum>, 1, SIZE_MAX},
          {"product", make_layer<Product>, 2, 2},
          {"pairwise", make_layer<Pairwise>},
          {"relu", add_activation<Activation::kRelu>},
          {"clipped_relu", add_activation<Activation::kClippedRelu>},
          {"squared_clipped_relu", add_activation<Activation::kSquaredClippedRelu>},
          {"sigmoid", add_activation<Activation::kSigmoid>},
          {"tanh", add_activation<Activation::kTanh>},
          {"silu", add_activation<Activation::kSilu>},
          {"dropout", make_layer<Dropout>}};
}

}  // namespace gradfold
