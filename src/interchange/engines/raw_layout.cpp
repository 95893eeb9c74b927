#include "interchange/engines/raw_layout.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {
namespace {

size_t bytes_of(const TensorForm& form) { return form.integer_bytes > 0 ? form.integer_bytes : 4; }

// Transposes each of the matrices, of `rows` × `columns`, that `values` is a run of.
std::vector<int32_t> transposed(const std::vector<int32_t>& values, size_t rows, size_t columns) {
  std::vector<int32_t> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t within = i % (rows * columns);
    result[i - within + within % columns * rows + within / columns] = values[i];
  }
  return result;
}

size_t matrix_rows(const Parameter& tensor) {
  return tensor.shape.size() < 2 ? 1 : tensor.shape[tensor.shape.size() - 2];
}

TensorForm read_form(const Network& net, const SettingTexts& table) {
  SettingReader settings(table);
  const TensorForm form{net.find_parameter(settings.text("tensor")),
                        (size_t{1} << settings.choice("type", {"f32", "i8", "i16", "i32"})) / 2,
                        settings.real("scale", 1), settings.flag("transpose", false),
                        settings.count("pad_to", 1, 1 << 20, 1)};
  settings.refuse_unknown();
  if (form.scale == 0) fail("its scale is 0");
  return form;
}

void append_tensor(const Parameter& tensor, const TensorForm& form, Exported& out) {
  std::vector<int32_t> values;
  if (form.integer_bytes > 0) {
    values = quantise(tensor, form.scale, form.integer_bytes, out.errors);
  } else {
    for (const float value : tensor.get())
      values.push_back(std::bit_cast<int32_t>(value * static_cast<float>(form.scale)));
    out.errors.insert(out.errors.end(),
                      {{tensor.name, "largest_error", 0}, {tensor.name, "rms_error", 0}});
  }
  if (form.transpose) values = transposed(values, matrix_rows(tensor), tensor.shape.back());
  append_integers(out.bytes, values, bytes_of(form));
  out.bytes.resize(round_up(out.bytes.size(), form.pad_to));
}

}  // namespace

RawLayout read_raw_layout(const Network& net, const std::vector<SettingTexts>& tables) {
  RawLayout layout;
  for (const SettingTexts& table : tables) {
    try {
      layout.push_back(read_form(net, table));
    } catch (const Error& error) {
      fail("[[export]] number {}: {}", layout.size() + 1, error.what());
    }
  }
  for (size_t index = 0; index < net.parameters.size(); ++index) {
    if (tables.empty()) layout.push_back({index});
    if (std::ranges::count(layout, index, &TensorForm::parameter) > 0) continue;
    fail("the net's [[export]] tables leave out {}; add it, and give the file with --net",
         quote(net.parameters[index].name));
  }
  return layout;
}

Exported write_raw(const Network& net, const RawLayout& layout) {
  const chess::FeatureSet* features = chess_features(net);
  Exported out;
  for (const TensorForm& form : layout) {
    const Parameter& tensor = net.parameters[form.parameter];
    append_tensor(tensor, form, out);
    if (features != nullptr && tensor.kind == Parameter::Kind::kEmbedding &&
        tensor.shape.front() == features->size() && bytes_of(form) <= 2)
      check_accumulators(net, tensor, form.scale);
  }
  return out;
}

Exported export_raw(const NetModel& net, const RawLayout& layout) {
  Exported out = write_raw(net.network, layout);
  if (chess_features(net.network) == nullptr) return out;
  NetModel rounded(net.graph);
  rounded.reading = net.reading;
  read_raw(out.bytes, layout, rounded.network);
  const std::vector<chess::Sample> probes = probe_positions();
  add_evaluation_errors(net, probes, predict_positions(Context(1), rounded, probes), out.errors);
  return out;
}

Range raw_sizes(const Network& net, const RawLayout& layout) {
  Range sizes;
  for (const TensorForm& form : layout) {
    sizes.begin = sizes.end + net.parameters[form.parameter].size() * bytes_of(form);
    sizes.end = round_up(sizes.begin, form.pad_to);
  }
  return sizes;
}

void read_raw(std::string_view bytes, const RawLayout& layout, Network& net) {
  size_t at = 0;
  for (const TensorForm& form : layout) {
    Parameter& tensor = net.parameters[form.parameter];
    std::vector<int32_t> values(tensor.size());
    read_integers(bytes.substr(at), values, bytes_of(form));
    at = round_up(at + values.size() * bytes_of(form), form.pad_to);
    if (form.transpose) values = transposed(values, tensor.shape.back(), matrix_rows(tensor));
    if (form.integer_bytes > 0) {
      set_from_integers(tensor, values, form.scale);
      continue;
    }
    std::vector<float> floats(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      floats[i] = static_cast<float>(std::bit_cast<float>(values[i]) / form.scale);
    tensor.set(floats);
  }
  net.repack();
}

}  // namespace gradfold
