#include "interchange/engines/engine_nets.h"

#include <algorithm>
#include <cmath>

#include "chess/playouts.h"

namespace gradfold {

std::unique_ptr<EngineNet> to_engine_net(const NetModel& net) {
  const chess::FeatureSet* features = chess_features(net.network);
  const bool is_stockfish = features != nullptr && features->settings().set == "halfkav2_hm";
  return is_stockfish ? to_stockfish(net) : to_bullet(net);
}

Exported export_engine_net(const NetModel& net, const EngineNet& integers) {
  std::vector<chess::Sample> samples;
  for (const chess::Record& record : chess::random_games(2000, 0)) samples.emplace_back(record);
  const std::vector<double> floats = predict_positions(Context(1), net, samples);
  double largest = 0;
  double squares = 0;
  for (size_t index = 0; index < samples.size(); ++index) {
    const double error = std::fabs(integers.evaluate(samples[index]) - floats[index]);
    largest = std::max(largest, error);
    squares += error * error;
  }
  Exported out{integers.serialise(), integers.errors};
  out.errors.push_back({"evaluation", "largest_error", largest});
  out.errors.push_back(
      {"evaluation", "rms_error", std::sqrt(squares / static_cast<double>(samples.size()))});
  return out;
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
