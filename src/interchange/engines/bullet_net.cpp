// The layout of the trainer bullet: (768 → H) × 2 → 1 in 16-bit integers.
#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold {
namespace {

constexpr int kOne = 255;        // stands for an activation of 1
constexpr int kOutputUnit = 64;  // stands for an output weight of 1

bool has_bullet_layers(const NetModel& net) {
  const std::vector<LayerSpec>& layers = net.graph.layers;
  return layers.size() == 4 && layers[1].type == "sparse" &&
         layers[1].inputs == std::vector{layers[0].name + ".mover", layers[0].name + ".other"} &&
         layers[2].type.ends_with("clipped_relu") && layers[3].type == "dense" &&
         net.network.parameters.size() == 4;
}

class BulletNet : public EngineNet {
 public:
  explicit BulletNet(const NetModel& net, const chess::FeatureSet& features)
      : features_(features),
        squares_(net.graph.layers[2].type != "clipped_relu"),
        scale_(std::llround(net.reading.scale)) {
    constexpr std::array<double, 4> kScales{kOne, kOne, kOutputUnit, kOne * kOutputUnit};
    for (size_t index = 0; index < tensors_.size(); ++index)
      tensors_[index] = quantise(net.network.parameters[index], kScales[index], 2, errors);
  }

  std::string serialise() const override {
    std::string bytes;
    for (const std::vector<int32_t>& tensor : tensors_) append_integers(bytes, tensor, 2);
    bytes.resize(round_up(bytes.size(), 64));
    return bytes;
  }

  int evaluate(const chess::Sample& sample) const override {
    const auto& [table, bias, weights, output_bias] = tensors_;
    const std::vector<int32_t> sums = accumulate_sides(features_, sample, table, bias);
    const size_t bucket = output_bias.size() > 1 ? features_.output_bucket(sample) : 0;
    int64_t total = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t active = std::clamp<int>(static_cast<int16_t>(sums[i]), 0, kOne);
      total += active * (squares_ ? active : 1) * weights[bucket * sums.size() + i];
    }
    return static_cast<int>((total / (squares_ ? kOne : 1) + output_bias[bucket]) * scale_ /
                            (kOne * kOutputUnit));
  }

 private:
  chess::FeatureSet features_;
  bool squares_;
  int64_t scale_;
  std::array<std::vector<int32_t>, 4> tensors_;
};

}  // namespace

std::unique_ptr<EngineNet> to_bullet(const NetModel& net) {
  const chess::FeatureSet* features = chess_features(net.network);
  if (features == nullptr || features->settings().set != "chess768" || !has_bullet_layers(net)) {
    fail_usage(
        "bullet's layout holds the four layers of nnue-768, at any size, with or without buckets; "
        "export other nets as raw");
  }
  return std::make_unique<BulletNet>(net, *features);
}

}  // namespace gradfold
