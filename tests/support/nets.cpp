#include "support/nets.h"

#include <algorithm>
#include <cmath>

#include "core/internals.h"
#include "nets/graph/blueprint.h"
#include "support/checks.h"

namespace gradfold::testing {

RandomBatch::RandomBatch(const Graph& graph, size_t row_count, unsigned seed,
                         const std::string& objective)
    : Batch{row_count} {
  std::mt19937 random(seed);
  const auto floats = [&](size_t count, float low, float high) -> std::vector<float>& {
    std::vector<float>& values = floats_.emplace_back(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(low, high)(random);
    return values;
  };
  const Blueprint net(Internals::state(graph));
  for (const InputSpec& spec : net.inputs) {
    Input& input = inputs[spec.name];
    if (!spec.is_lists()) {
      input.values = floats(rows * spec.shape.size(), -1, 1);
      continue;
    }
    std::vector<uint64_t>& offsets = offsets_.emplace_back(1, 0);
    for (size_t row = 0; row < rows; ++row)
      offsets.push_back(offsets.back() + (spec.single ? 1 : random() % 6));
    input.offsets = offsets;
    input.indices = indices_.emplace_back(
        random_values<uint32_t>(random, offsets.back(), 0, static_cast<int64_t>(spec.range) - 1));
    if (spec.weighted) input.values = floats(offsets.back(), -1, 1);
  }
  const auto outputs = static_cast<int64_t>(net.output.shape.size());
  targets = objective == "multiclass"
                ? floats_.emplace_back(random_values<float>(random, rows, 0, outputs - 1))
                : floats(rows * outputs, 0, 1);
  weights = floats(rows, 0.5, 2);
}

void expect_finite_differences(const Graph& graph, const std::string& objective, size_t rows,
                               double smoothing) {
  const Context context(1);
  const RandomBatch batch(graph, rows, 1, objective);
  Options options{{"optimizer", "sgd"},
                  {"momentum", 0},
                  {"learning_rate", 1},
                  {"schedule", "constant"},
                  {"weight_decay", 0}};
  if (graph.to_toml().find("\"chess\"") == std::string::npos) options.set("objective", objective);
  if (smoothing > 0) options.set("label_smoothing", smoothing);
  // Each loss comes from a new net's first step, so that dropout draws the same mask.
  const auto fresh = [&] { return Net(context, graph, options); };
  Net stepped = fresh();
  const double loss = stepped.step(batch);
  for (const auto& tensor : stepped.shapes()) {
    const std::string& name = tensor.first;
    if (name.find(".running_") != std::string::npos) continue;
    const std::vector<float> before = fresh().weights(name);
    const std::vector<float> after = stepped.weights(name);
    double largest = 0;
    for (size_t i = 0; i < before.size(); ++i)
      largest = std::max<double>(largest, std::fabs(before[i] - after[i]));
    EXPECT_GT(largest, 1e-4) << name << " has next to no gradient";
    for (size_t i = 0; i < before.size(); i += 1 + before.size() / 23) {
      const auto slope = [&](float nudge) {
        std::vector<float> moved = before;
        moved[i] += nudge;
        Net net = fresh();
        net.set_weights(name, moved);
        return (net.step(batch) - loss) / (moved[i] - before[i]);
      };
      // At a kink or on a curve, the gradient lies between the slopes on either side. A long nudge
      // may cross several kinks, and a short one is lost in rounding, so either may settle it.
      const auto miss = [&](float nudge) {
        const auto [low, high] = std::minmax({slope(-nudge), slope(nudge)});
        return std::max(low - (before[i] - after[i]), before[i] - after[i] - high);
      };
      const double slack = 0.01 * largest + 1e-4 * loss;
      EXPECT_TRUE(miss(0.004F) < slack || miss(0.0002F) < slack)
          << name << "[" << i << "] is off by " << miss(0.004F);
    }
  }
}

std::vector<std::byte> bytes_after_training(const Graph& graph, int threads, size_t rows,
                                            const Options& options) {
  const Context context(threads);
  Net net(context, graph, options);
  for (unsigned step = 0; step < 3; ++step) net.step(RandomBatch(graph, rows - step, step));
  return net.model().to_bytes();
}

}  // namespace gradfold::testing
