// Rounding a net's tensors to integers, and the raw export that a net's file lays out.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold {
namespace {

// Swaps the last two axes.
std::vector<int32_t> transposed(const std::vector<int32_t>& values,
                                const std::vector<size_t>& shape) {
  if (shape.size() < 2) return values;
  const size_t rows = shape[shape.size() - 2];
  const size_t columns = shape.back();
  std::vector<int32_t> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t within = i % (rows * columns);
    result[i - within + within % columns * rows + within / columns] = values[i];
  }
  return result;
}

void append_tensor(const NetModel& net, const SettingTexts& entry, Exported& out) {
  SettingReader settings(entry);
  const Parameter& tensor =
      net.network.parameters[net.network.find_parameter(settings.text("tensor"))];
  const size_t type = settings.choice("type", {"f32", "i8", "i16", "i32"});
  const double scale = settings.real("scale", 1);
  const bool transpose = settings.flag("transpose", false);
  const size_t pad_to = settings.count("pad_to", 1, 1 << 20, 1);
  settings.refuse_unknown();
  if (scale == 0) fail("its scale is 0");

  const size_t bytes = type == 0 ? 4 : size_t{1} << (type - 1);
  std::vector<int32_t> values;
  if (type > 0) {
    values = quantise(tensor, scale, bytes, out.errors);
  } else {
    for (const float value : tensor.get())
      values.push_back(std::bit_cast<int32_t>(value * static_cast<float>(scale)));
    out.errors.insert(out.errors.end(),
                      {{tensor.name, "largest_error", 0}, {tensor.name, "rms_error", 0}});
  }
  append_integers(out.bytes, transpose ? transposed(values, tensor.shape) : values, bytes);
  out.bytes.resize(round_up(out.bytes.size(), pad_to));
}

}  // namespace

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

Exported export_raw(const NetModel& net, const std::vector<SettingTexts>& layout) {
  Exported out;
  for (size_t index = 0; index < layout.size(); ++index) {
    try {
      append_tensor(net, layout[index], out);
    } catch (const Error& error) {
      fail("[[export]] number {}: {}", index + 1, error.what());
    }
  }
  for (const Parameter& tensor : net.network.parameters) {
    const auto name_of = [](const SettingTexts& entry) { return entry.at("tensor"); };
    if (layout.empty()) {
      append_tensor(net, {{"tensor", tensor.name}}, out);
    } else if (std::ranges::count(layout, tensor.name, name_of) == 0) {
      fail("the net's [[export]] tables leave out {}; add it, and give the file with --net",
           quote(tensor.name));
    }
  }
  return out;
}

}  // namespace gradfold
