#include "interchange/engines/quantise.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "chess/playouts.h"
#include "core/fail.h"

namespace gradfold {

std::vector<int32_t> quantise(const Parameter& tensor, double scale, size_t bytes,
                              std::vector<Score>& errors) {
  const double limit = std::ldexp(1.0, static_cast<int>(8 * bytes - 1));
  std::vector<int32_t> integers;
  integers.reserve(tensor.size());
  double largest = 0;
  double squares = 0;
  for (const float value : tensor.get()) {
    const double rounded = std::nearbyint(value * scale);
    if (!(rounded >= -limit && rounded < limit)) {
      fail(
          "{} holds {:.5g}, which times {:.5g} does not fit in {} bits; train with {} = {:.4g} or "
          "less",
          tensor.name, value, scale, 8 * bytes, tensor.is_bias ? "bias_clip" : "clip",
          (limit - 1) / std::fabs(scale));
    }
    integers.push_back(static_cast<int32_t>(rounded));
    const double error = std::fabs(rounded / scale - value);
    largest = std::max(largest, error);
    squares += error * error;
  }
  errors.push_back({tensor.name, "largest_error", largest});
  errors.push_back(
      {tensor.name, "rms_error", std::sqrt(squares / static_cast<double>(integers.size()))});
  return integers;
}

void append_integers(std::string& out, std::span<const int32_t> values, size_t bytes) {
  size_t at = out.size();
  out.resize(at + values.size() * bytes);
  for (const int32_t value : values) {
    for (size_t byte = 0; byte < bytes; ++byte) out[at++] = static_cast<char>(value >> 8 * byte);
  }
}

void read_integers(std::string_view from, std::span<int32_t> values, size_t bytes) {
  const size_t spare_bits = 32 - 8 * bytes;
  for (int32_t& value : values) {
    uint32_t bits = 0;
    std::memcpy(&bits, from.data(), bytes);
    from.remove_prefix(bytes);
    value = static_cast<int32_t>(bits << spare_bits) >> spare_bits;
  }
}

void set_from_integers(Parameter& tensor, std::span<const int32_t> integers, double scale) {
  std::vector<float> values(integers.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(integers[i] / scale);
  tensor.set(values);
}

void check_accumulators(const Network& net, const Parameter& table, double scale) {
  constexpr size_t kPieces = 32;
  const size_t width = table.shape.back();
  const size_t blocks = chess_features(net)->blocks();
  const size_t block_rows = table.shape.front() / blocks;
  std::vector<float> biases(width);
  for (const Parameter& other : net.parameters) {
    if (other.is_bias && other.layer == table.layer) biases = other.get();
  }
  const std::vector<float> weights = table.get();
  for (size_t pass = 0; pass < 2 * blocks; ++pass) {
    const double factor = pass % 2 == 0 ? scale : -scale;
    // For each column and square, the most that a piece there adds. Rows 64 apart share a square.
    std::vector<std::array<double, 64>> most(width);
    const float* weight = &weights[pass / 2 * block_rows * width];
    for (size_t row = 0; row < block_rows; ++row) {
      for (auto& column : most) column[row % 64] = std::max(column[row % 64], *weight++ * factor);
    }
    for (size_t column = 0; column < width; ++column) {
      std::ranges::nth_element(most[column], most[column].begin() + kPieces, std::greater());
      // Rounding adds at most a half to each term.
      const double sum = std::accumulate(most[column].begin(), most[column].begin() + kPieces,
                                         biases[column] * factor + (kPieces + 1) / 2.0);
      if (sum <= INT16_MAX) continue;
      fail(
          "the sums of {} could reach {:.0f}, which overflows an engine's 16 bits; train with clip "
          "and bias_clip = {:.3g} or less",
          table.name, sum,
          std::floor(100 * (INT16_MAX / (kPieces + 1.0) - 1) / std::fabs(scale)) / 100);
    }
  }
}

std::vector<chess::Sample> probe_positions() {
  std::vector<chess::Sample> samples;
  for (const chess::Record& record : chess::random_games(2000, 0)) samples.emplace_back(record);
  return samples;
}

void add_evaluation_errors(const NetModel& net, std::span<const chess::Sample> probes,
                           std::span<const double> values, std::vector<Score>& errors) {
  const std::vector<double> floats = predict_positions(Context(1), net, probes);
  double largest = 0;
  double squares = 0;
  for (size_t index = 0; index < probes.size(); ++index) {
    const double error = std::fabs(values[index] - floats[index]);
    largest = std::max(largest, error);
    squares += error * error;
  }
  errors.push_back({"evaluation", "largest_error", largest});
  errors.push_back(
      {"evaluation", "rms_error", std::sqrt(squares / static_cast<double>(probes.size()))});
}

}  // namespace gradfold
