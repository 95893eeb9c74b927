#include "interchange/engines/engine_nets.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace gradfold {

std::unique_ptr<EngineNet> to_engine_net(const NetModel& net) {
  const chess::FeatureSet* features = chess_features(net.network);
  const bool is_stockfish = features != nullptr && features->settings().set == "halfkav2_hm";
  return is_stockfish ? to_stockfish(net) : to_bullet(net);
}

Exported export_engine_net(const NetModel& net, const EngineNet& integers) {
  Exported out = integers.serialise();
  const std::vector<chess::Sample> probes = probe_positions();
  std::vector<double> values;
  for (const chess::Sample& probe : probes) {
    const auto [value, largest_term] = integers.evaluate(probe);
    if (largest_term > INT32_MAX / 2) {
      fail(
          "a position takes the net's output to {}, which is near overflowing an engine's 32 bits; "
          "train with a lower clip or learning_rate",
          largest_term);
    }
    values.push_back(value);
  }
  add_evaluation_errors(net, probes, values, out.errors);
  return out;
}

ModelParts imported_chess_net(std::shared_ptr<NetModel> net, const GraphSpec& graph) {
  // The preset's rate is for a fresh start, and would undo a trained net.
  FitSpec fine_tuning;
  fine_tuning.training.learning_rate = 1e-4;
  const FitSpec options = net_options(fine_tuning, graph);
  net->reading.scale = options.chess.output_scale;
  return {.schema = chess_schema(),
          .options = stored_options(options, kChessNets),
          .net = std::move(net)};
}

std::vector<int32_t> accumulate_sides(const chess::FeatureSet& features,
                                      const chess::Sample& sample, std::span<const int32_t> table,
                                      std::span<const int32_t> start) {
  const size_t width = table.size() / features.size();
  std::array<std::array<uint32_t, 32>, 2> rows{};
  features.list(sample, rows[0].data(), rows[1].data());
  std::vector<int32_t> sums(2 * width);
  for (size_t side = 0; side < 2; ++side) {
    int32_t* sum = &sums[side * width];
    std::copy(start.begin(), start.end(), sum);
    for (const size_t row : std::span(rows[side]).first(features.active(sample))) {
      for (size_t i = 0; i < width; ++i)
        sum[i] = static_cast<int32_t>(int64_t{sum[i]} + table[row * width + i]);
    }
  }
  return sums;
}

}  // namespace gradfold
