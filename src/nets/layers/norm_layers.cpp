// Normalisation over a sample's groups of channels, over each pixel's channels, or over the batch.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "kernels/normalising.h"
#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"

namespace gradfold {
namespace {

using kernels::Writing;

// Has a learned scale and bias for each channel.
class Normalising : public Layer {
 protected:
  static constexpr size_t kScratchRows = 4;

  explicit Normalising(Site& site)
      : shape_(site.value(0).shape),
        channels_(shape_.channels),
        epsilon_(read_norm_epsilon(site.settings)),
        weight_(site.add_parameter("weight", {.shape = {channels_}, .centre = 1})),
        bias_(site.add_parameter("bias", {.shape = {channels_}})),
        kept_(site.new_value(shape_, false)) {
    site.blueprint.plan.need_shared_scratch(kScratchRows * channels_);
  }

  // Each row has a value for each channel.
  std::array<float*, kScratchRows> zeroed_scratch(const Pass& pass) const {
    const kernels::Rows rows{pass.shared_scratch(), channels_};
    std::fill_n(rows.data, kScratchRows * channels_, 0.0F);
    return {rows[0], rows[1], rows[2], rows[3]};
  }

  // Calls visit(shape, one image of each view...). A group of vectors is one image of one line.
  template <class Visit, class... Views>
  void for_each_image(const Pass& pass, const Visit& visit, Views... views) const {
    if (shape_.pixels() == 1)
      return visit(Shape{1, pass.rows(), channels_}, View{views.data, 0, 0, views.sample}...);
    for (size_t row = 0; row < pass.rows(); ++row) visit(shape_, views.of_sample(row)...);
  }

  // Takes each channel's sums of the gradient, and of that times the standard score.
  void deposit(const Pass& pass, const float* sums, const float* products) const {
    if (float* to = pass.sum(weight_)) kernels::add_up_rows({1, channels_}, {products, 0}, to);
    if (float* to = pass.sum(bias_)) kernels::add_up_rows({1, channels_}, {sums, 0}, to);
  }

  Shape shape_;
  size_t channels_;
  float epsilon_;
  size_t weight_;
  size_t bias_;
  Value kept_;  // the input, centred, for the backward pass
  Port in_;
  Value out_;
};

class GroupNorm : public Normalising {
 public:
  explicit GroupNorm(Site& site)
      : Normalising(site),
        groups_(site.settings.count("groups", 1, kMostValues)),
        scales_(site.new_value({.channels = channels_}, false)) {
    if (channels_ % groups_ != 0)
      fail("{} channels do not divide into {} groups", channels_, groups_);
    in_ = site.port(site.value(0));
    out_ = site.add_output(shape_, true);
  }

  void forward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View in = pass.value(in_).of_sample(row);
      const View centred = pass.value(kept_).of_sample(row);
      float* scales = pass.value(scales_).rows()[row];
      const auto [means, squares, factors, unused] = zeroed_scratch(pass);
      add_up_pixels(shape_, in, means);
      average_groups(means, -1);
      std::fill_n(factors, channels_, 1.0F);
      kernels::add_scaled_channels(shape_, centred, Writing::kPlain, {in, factors}, {}, means);
      kernels::add_up_products(shape_, centred, centred, unused, squares);
      average_groups(squares, 1);
      for (size_t c = 0; c < channels_; ++c) {
        scales[c] = 1 / std::sqrt(squares[c] + epsilon_);
        factors[c] = scales[c] * pass.weights(weight_)[c];
      }
      kernels::add_scaled_channels(shape_, pass.value(out_).of_sample(row), Writing::kPlain,
                                   {centred, factors}, {}, pass.weights(bias_));
    }
  }

  void backward(const Pass& pass) const override {
    for (size_t row = 0; row < pass.rows(); ++row) {
      const View gradient = pass.gradient(out_).of_sample(row);
      const View centred = pass.value(kept_).of_sample(row);
      const float* scales = pass.value(scales_).rows()[row];
      const auto [sums, products, factors, unused] = zeroed_scratch(pass);
      kernels::add_up_products(shape_, gradient, centred, sums, products);
      for (size_t c = 0; c < channels_; ++c) products[c] *= scales[c];
      deposit(pass, sums, products);
      if (!in_.learns) continue;
      for (size_t c = 0; c < channels_; ++c) {
        factors[c] = scales[c] * pass.weights(weight_)[c];
        sums[c] *= factors[c];
        products[c] *= factors[c] * scales[c];
      }
      // The gradient also flows through each group's mean and variance.
      average_groups(sums, -1);
      average_groups(products, -1);
      kernels::add_scaled_channels(shape_, pass.gradient(in_).of_sample(row),
                                   pass.adds(in_) ? Writing::kAdding : Writing::kPlain,
                                   {gradient, factors}, {centred, products}, sums);
    }
  }

 private:
  // Turns each channel's sum over the pixels into `factor` times its group's mean.
  void average_groups(float* sums, float factor) const {
    const size_t size = channels_ / groups_;
    for (float* group = sums; group < sums + channels_; group += size)
      std::fill_n(group, size,
                  factor * std::accumulate(group, group + size, 0.0F) /
                      static_cast<float>(size * shape_.pixels()));
  }

  size_t groups_;
  Value scales_;  // 1 / deviation, for each channel
};

class LayerNorm : public Normalising {
 public:
  explicit LayerNorm(Site& site)
      : Normalising(site), scales_(site.new_value({shape_.height, shape_.width, 1}, false)) {
    if (channels_ == 1)
      fail("it normalises over channels, and one would leave nothing; use group_norm");
    in_ = site.port(site.value(0));
    out_ = site.add_output(shape_, true);
  }

  void forward(const Pass& pass) const override {
    for_each_image(
        pass,
        [&](Shape shape, View normal, View scales, View out, View in) {
          for (size_t y = 0; y < shape.height; ++y)
            kernels::normalise_rows(line(pass, shape, normal, scales, y), out.pixels_of(y),
                                    in.pixels_of(y), pass.weights(bias_), epsilon_);
        },
        pass.value(kept_), pass.value(scales_), pass.value(out_), pass.value(in_));
  }

  void backward(const Pass& pass) const override {
    const auto sums = zeroed_scratch(pass);
    for_each_image(
        pass,
        [&](Shape shape, View normal, View scales, View gradient, View to) {
          kernels::add_up_products(shape, gradient, normal, sums[0], sums[1]);
          for (size_t y = 0; in_.learns && y < shape.height; ++y)
            kernels::normalise_rows_backward(line(pass, shape, normal, scales, y),
                                             {to.pixels_of(y), pass.adds(in_)},
                                             gradient.pixels_of(y));
        },
        pass.value(kept_), pass.value(scales_), pass.gradient(out_), pass.gradient(in_));
    deposit(pass, sums[0], sums[1]);
  }

 private:
  kernels::NormalRows line(const Pass& pass, Shape shape, View normal, View scales,
                           size_t y) const {
    return {
        {shape.width, channels_}, normal.pixels_of(y), scales.pixels_of(y), pass.weights(weight_)};
  }

  Value scales_;  // 1 / deviation, for each pixel
};

// Each slice sums about a centre of its own, so that a large mean does not swamp the variance.
class BatchNorm : public Normalising {
 public:
  explicit BatchNorm(Site& site)
      : Normalising(site),
        momentum_(site.settings.real("norm_momentum", 0.1)),
        in_place_(site.may_overwrite_input() && site.value(0).learns),
        shifts_(site.new_value({.channels = channels_}, false)) {
    if (momentum_ <= 0 || momentum_ > 1)
      fail("norm_momentum must be above 0 and at most 1; got {}", momentum_);
    constexpr auto kKind = Parameter::Kind::kStatistic;
    norm_ = {
        weight_, bias_, site.add_parameter("running_mean", {kKind, {channels_}}),
        site.add_parameter("running_var",
                           {.kind = kKind, .shape = {channels_}, .centre = 1, .is_variance = true}),
        epsilon_};
    in_ = in_place_ ? Port{site.value(0)} : site.port(site.value(0));
    out_ = in_place_ ? in_ : site.new_value(shape_, true);
    norm_.is_folded =
        in_place_ && site.sole_source() != nullptr && site.sole_source()->absorb_norm(norm_);
    site.set_output(out_);
    site.blueprint.norms[site.name()] = &norm_;
  }

  bool absorb_relu() override { return norm_.relu = true; }

  size_t tally_size() const override { return 2 * channels_; }

  // Gives each channel's sum, and then its sum of squares.
  void tally(const Pass& pass, double* totals) const override {
    const auto rows = zeroed_scratch(pass);
    float* shifts = pass.value(shifts_).data;
    std::fill_n(rows[2], channels_, 1.0F);
    add_up_pixels(shape_, pass.value(in_), rows[3]);
    for (size_t c = 0; c < channels_; ++c)
      shifts[c] = -rows[3][c] / static_cast<float>(shape_.pixels());
    for_each_image(
        pass,
        [&](Shape shape, View kept, View in) {
          kernels::add_scaled_channels(shape, kept, Writing::kPlain, {in, rows[2]}, {}, shifts);
          kernels::add_up_products(shape, kept, kept, rows[0], rows[1]);
        },
        pass.value(kept_), pass.value(in_));
    const auto count = static_cast<double>(pass.rows() * shape_.pixels());
    for (size_t c = 0; c < channels_; ++c) {
      const double centre = -shifts[c];
      totals[c] = rows[0][c] + count * centre;
      totals[channels_ + c] = rows[1][c] + centre * (rows[0][c] + totals[c]);
    }
  }

  void forward(const Pass& pass) const override {
    if (!pass.training() && norm_.is_folded) return;
    const auto rows = zeroed_scratch(pass);
    if (!pass.training()) norm_.write_lines(pass.parameters, rows[0], rows[1]);
    for (size_t c = 0; pass.training() && c < channels_; ++c) {
      const Standard standard = standard_of(pass, c);
      rows[0][c] = static_cast<float>(standard.scale * pass.weights(weight_)[c]);
      rows[1][c] = static_cast<float>(pass.weights(bias_)[c] - rows[0][c] * standard.kept_mean);
    }
    for_each_image(
        pass,
        [&](Shape shape, View out, View in) {
          kernels::add_scaled_channels(shape, out, norm_.relu ? Writing::kRelu : Writing::kPlain,
                                       {in, rows[0]}, {}, rows[1]);
        },
        pass.value(out_), pass.value(pass.training() ? kept_ : in_));
  }

  // Gives each channel's sum of the gradient, and then of that times the standard score.
  void tally_gradient(const Pass& pass, double* totals) const override {
    const auto rows = zeroed_scratch(pass);
    for_each_image(
        pass,
        [&](Shape shape, View gradient, View kept, View out) {
          if (norm_.relu) gate_by_relu(shape, 1, gradient, out);
          kernels::add_up_products(shape, gradient, kept, rows[0], rows[1]);
        },
        pass.gradient(out_), pass.value(kept_), pass.value(out_));
    for (size_t c = 0; c < channels_; ++c) {
      const Standard standard = standard_of(pass, c);
      totals[c] = rows[0][c];
      totals[channels_ + c] = (rows[1][c] - standard.kept_mean * rows[0][c]) * standard.scale;
      rows[1][c] = static_cast<float>(totals[channels_ + c]);
    }
    deposit(pass, rows[0], rows[1]);
  }

  void backward(const Pass& pass) const override {
    if (!in_.learns) return;
    const auto rows = zeroed_scratch(pass);
    const double* totals = pass.totals + tally_size();
    // The gradient also flows through the batch's mean and variance, if those were used.
    const double through = uses_batch(pass) ? -1 / count_of_batch(pass) : 0;
    for (size_t c = 0; c < channels_; ++c) {
      const Standard standard = standard_of(pass, c);
      const double factor = standard.scale * pass.weights(weight_)[c];
      const double slope = through * factor * standard.scale * totals[channels_ + c];
      rows[0][c] = static_cast<float>(factor);
      rows[1][c] = static_cast<float>(slope);
      rows[2][c] = static_cast<float>(through * factor * totals[c] - slope * standard.kept_mean);
    }
    const Writing writing = !in_place_ && pass.adds(in_) ? Writing::kAdding : Writing::kPlain;
    for_each_image(
        pass,
        [&](Shape shape, View to, View gradient, View kept) {
          kernels::add_scaled_channels(shape, to, writing, {gradient, rows[0]}, {kept, rows[1]},
                                       rows[2]);
        },
        pass.gradient(in_), pass.gradient(out_), pass.value(kept_));
  }

  void remember(const Pass& pass, std::span<Parameter> parameters, double share) const override {
    if (!uses_batch(pass)) return;
    const auto follow = [step = momentum_ * share](float& held, double seen) {
      held = static_cast<float>(held + step * (seen - held));
    };
    const double count = count_of_batch(pass);
    for (size_t c = 0; c < channels_; ++c) {
      const auto [mean, variance] = moments_of(pass, c);
      follow(parameters[norm_.mean].values[c], mean);
      follow(parameters[norm_.variance].values[c], variance * count / (count - 1));
    }
  }

 private:
  // A channel's standard score is (kept − kept_mean) × scale.
  struct Standard {
    double kept_mean;
    double scale;
  };

  double count_of_batch(const Pass& pass) const {
    return static_cast<double>(pass.feeds.rows * shape_.pixels());
  }

  // A frozen layer goes by its running statistics, and so does a batch of one value a channel.
  bool uses_batch(const Pass& pass) const {
    return pass.sum(bias_) != nullptr && count_of_batch(pass) > 1;
  }

  // Returns the mean and the variance.
  std::pair<double, double> moments_of(const Pass& pass, size_t c) const {
    if (!uses_batch(pass)) return {pass.weights(norm_.mean)[c], pass.weights(norm_.variance)[c]};
    const double mean = pass.totals[c] / count_of_batch(pass);
    return {mean, std::max(pass.totals[channels_ + c] / count_of_batch(pass) - mean * mean, 0.0)};
  }

  Standard standard_of(const Pass& pass, size_t c) const {
    const auto [mean, variance] = moments_of(pass, c);
    return {mean + pass.value(shifts_).data[c], 1 / std::sqrt(variance + epsilon_)};
  }

  double momentum_;
  bool in_place_;
  Value shifts_;  // what the slice has added to each channel of kept_, in its first sample
  ChannelNorm norm_;
};

}  // namespace

std::vector<LayerType> norm_layers() {
  return {{"group_norm", make_layer<GroupNorm>},
          {"layer_norm", make_layer<LayerNorm>},
          {"batch_norm", make_layer<BatchNorm>}};
}

}  // namespace gradfold
