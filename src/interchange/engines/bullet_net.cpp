// The layouts of the trainer bullet's tutorial: (768 → H) × 2 → 1, and pairwise products of those
// sums with dense layers after them.
#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold {
namespace {

constexpr int kOne = 255;          // stands for an activation of 1
constexpr int kOutputUnit = 64;    // stands for a weight of 1 in the second layer
constexpr size_t kFirstDense = 4;  // the place of that layer in a pairwise net

bool is_clipped(const LayerSpec& layer) { return layer.type.ends_with("clipped_relu"); }

// Whether one sum of both views feeds a chain of layers, in which all that have weights have
// biases.
bool is_chain(const NetModel& net) {
  const std::vector<LayerSpec>& layers = net.graph.layers;
  const chess::FeatureSet* features = chess_features(net.network);
  if (features == nullptr || features->settings().set != "chess768" || layers.size() < 4 ||
      layers[1].type != "sparse" ||
      layers[1].inputs != std::vector{layers[0].name + ".mover", layers[0].name + ".other"})
    return false;
  for (size_t index = 2; index < layers.size(); ++index) {
    if (!layers[index].inputs.empty() &&
        layers[index].inputs != std::vector{layers[index - 1].name})
      return false;
  }
  const size_t dense = std::ranges::count(layers, "dense", &LayerSpec::type);
  return layers.back().type == "dense" && net.network.parameters.size() == 2 * (1 + dense);
}

bool is_plain(const NetModel& net) {
  return is_chain(net) && net.graph.layers.size() == 4 && is_clipped(net.graph.layers[2]);
}

bool is_pairwise(const NetModel& net) {
  const std::vector<LayerSpec>& layers = net.graph.layers;
  if (!is_chain(net) || layers[2].type != "clipped_relu" || layers[3].type != "pairwise")
    return false;
  SettingReader pairs(layers[3].settings);
  if (pairs.real("parts", 2) != 2 || pairs.real("scale", 1) != 1) return false;
  for (size_t index = kFirstDense; index < layers.size(); ++index) {
    if (index % 2 == 0 ? layers[index].type != "dense" : !is_clipped(layers[index])) return false;
  }
  return true;
}

RawLayout bullet_layout(const NetModel& net) {
  RawLayout layout{{0, 2, kOne}, {1, 2, kOne}};
  if (is_plain(net)) {
    layout.insert(layout.end(), {{2, 2, kOutputUnit}, {3, 2, kOne * kOutputUnit}});
  } else if (is_pairwise(net)) {
    layout.push_back({2, 1, kOutputUnit});
    while (layout.size() < net.network.parameters.size()) layout.push_back({layout.size()});
  } else {
    fail_usage(
        "bullet's layouts hold the layers of nnue-768 or of nnue-pairwise, at any size, with or "
        "without buckets; lay out other nets with [[export]] tables, as raw");
  }
  layout.back().pad_to = 64;
  return layout;
}

class BulletNet : public EngineNet {
 public:
  explicit BulletNet(const NetModel& net) : net_(net), layout_(bullet_layout(net)) {
    std::vector<Score> errors;
    for (const TensorForm& form : layout_) {
      const Parameter& tensor = net.network.parameters[form.parameter];
      if (form.integer_bytes == 0) {
        floats_.push_back(tensor.get());
      } else {
        integers_.push_back(quantise(tensor, form.scale, form.integer_bytes, errors));
      }
    }
  }

  Exported serialise() const override {
    // Engines multiply an activation by its weight in 16 bits, before they square it.
    const auto [lowest, highest] = std::ranges::minmax(integers_[2]);
    if (const int most = std::max(-lowest, highest); squares(2) && most * kOne > INT16_MAX) {
      fail(
          "{} holds {:.4g} in size, which times an activation overflows an engine's 16 bits; train "
          "with clip = 1.98, or export as raw",
          net_.network.parameters[2].name, most / double{kOutputUnit});
    }
    return write_raw(net_.network, layout_);
  }

  Value evaluate(const chess::Sample& sample) const override {
    std::vector<int32_t> active = accumulate_sides(features_, sample, integers_[0], integers_[1]);
    for (int32_t& sum : active) sum = std::clamp<int>(static_cast<int16_t>(sum), 0, kOne);
    const size_t bucket = features_.output_bucket(sample);
    return floats_.empty() ? one_layer(active, bucket) : several_layers(active, bucket);
  }

 private:
  bool squares(size_t layer) const { return net_.graph.layers[layer].type.starts_with("squared"); }
  size_t stack_of(size_t layer, size_t bucket) const {
    return net_.graph.layers[layer].settings.contains("bucket") ? bucket : 0;
  }

  Value one_layer(std::span<const int32_t> active, size_t bucket) const {
    const size_t stack = stack_of(3, bucket);
    const bool squared = squares(2);
    int64_t total = 0;
    for (size_t i = 0; i < active.size(); ++i)
      total +=
          int64_t{active[i]} * (squared ? active[i] : 1) * integers_[2][stack * active.size() + i];
    const int64_t scaled =
        (total / (squared ? kOne : 1) + integers_[3][stack]) * std::llround(net_.reading.scale);
    return {static_cast<int>(scaled / (int64_t{kOne} * kOutputUnit)),
            std::max(std::abs(total), std::abs(scaled))};
  }

  Value several_layers(std::span<const int32_t> active, size_t bucket) const {
    const size_t half = active.size() / 4;
    std::vector<double> in(2 * half);
    for (size_t i = 0; i < in.size(); ++i) {
      const size_t low = i + i / half * half;
      in[i] = (active[low] * active[low + half] + 256) >> 9;
    }
    for (size_t layer = kFirstDense;; layer += 2) {
      const bool is_first = layer == kFirstDense;
      const size_t biases = layer - kFirstDense;  // their place in floats_, just after the weights
      std::vector<double> out(net_.network.shapes.at(net_.graph.layers[layer].name).channels);
      for (size_t unit = 0; unit < out.size(); ++unit) {
        const size_t row = stack_of(layer, bucket) * out.size() + unit;
        double sum = 0;
        for (size_t i = 0, at = row * in.size(); i < in.size(); ++i, ++at)
          sum +=
              in[i] * (is_first ? static_cast<double>(integers_[2][at]) : floats_[biases - 1][at]);
        out[unit] =
            sum * (is_first ? 512.0 / (kOne * kOne * kOutputUnit) : 1) + floats_[biases][row];
      }
      if (layer + 1 == net_.graph.layers.size()) {
        const double value =
            std::clamp<double>(out.front() * net_.reading.scale, -INT32_MAX, INT32_MAX);
        return {static_cast<int>(value), static_cast<int64_t>(std::fabs(value))};
      }
      for (double& value : out) {
        value = std::clamp(value, 0.0, 1.0);
        if (squares(layer + 1)) value *= value;
      }
      in = std::move(out);
    }
  }

  const NetModel& net_;
  RawLayout layout_;
  const chess::FeatureSet& features_ = *chess_features(net_.network);
  // The tensors in their order, of which the integers come first.
  std::vector<std::vector<int32_t>> integers_;
  std::vector<std::vector<float>> floats_;
};

}  // namespace

std::unique_ptr<EngineNet> to_bullet(const NetModel& net) {
  return std::make_unique<BulletNet>(net);
}

RawLayout headerless_layout(const NetModel& net) {
  return net.graph.exports.empty() ? bullet_layout(net)
                                   : read_raw_layout(net.network, net.graph.exports);
}

}  // namespace gradfold
