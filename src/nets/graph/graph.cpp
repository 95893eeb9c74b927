#include "nets/graph/graph.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/text.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ' && c != 127;
    quoted += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return quoted + "\"";
}

std::string toml_value(const std::string& text) {
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) {
    const std::optional<double> number = parse_number(item);
    const bool bare = item == "true" || item == "false" ||
                      (number && format_number(*number) == item && item.size() < 18);
    if (!bare) item = toml_string(item);
  }
  return items.size() == 1 ? items.front() : fmt::format("[{}]", join(items, ", "));
}

std::string toml_lines(const SettingTexts& settings) {
  std::string text;
  for (const auto& [key, value] : settings) {
    const bool bare =
        !key.empty() &&
        key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
    text += fmt::format("{} = {}\n", bare ? key : toml_string(key), toml_value(value));
  }
  return text;
}

}  // namespace

const LayerSpec* GraphSpec::find_type(std::string_view type) const {
  const auto found = std::ranges::find(layers, type, &LayerSpec::type);
  return found != layers.end() ? &*found : nullptr;
}

const LayerSpec* GraphSpec::find_image_input() const {
  const auto found = std::ranges::find_if(layers, &LayerSpec::takes_images);
  return found != layers.end() ? &*found : nullptr;
}

std::optional<std::string_view> find_preset(std::string_view name) {
  for (const Preset& preset : presets()) {
    if (preset.name == name) return preset.text;
  }
  return std::nullopt;
}

std::string print_graph(const GraphSpec& graph) {
  const std::string options = toml_lines(options_as_text(graph.options));
  std::string text = options.empty() ? "" : "[options]\n" + options;
  for (const LayerSpec& layer : graph.layers) {
    text += fmt::format("\n[[layer]]\nname = {}\ntype = {}\n", toml_string(layer.name),
                        toml_string(layer.type));
    if (!layer.inputs.empty()) text += toml_lines({{"input", join(layer.inputs, ",")}});
    text += toml_lines(layer.settings);
  }
  for (const SettingTexts& tensor : graph.exports) text += "\n[[export]]\n" + toml_lines(tensor);
  return text.empty() ? "\n" : text;
}

GraphSpec load_graph(const std::string& net) {
  if (const auto preset = find_preset(net)) return parse_graph(*preset, net);
  if (net.find('\n') != std::string::npos) return parse_graph(net, "the net");
  std::error_code absent;
  if (!net.ends_with(".toml") && !std::filesystem::exists(net, absent)) {
    std::vector<std::string> names;
    for (const Preset& preset : presets()) names.emplace_back(preset.name);
    fail_usage("the net {} is neither a preset nor a file; {}", quote(net), suggest(net, names));
  }
  return parse_graph(read_file(net), net);
}

Graph::Graph() : state_(std::make_shared<GraphSpec>()) {}

Graph::Graph(const std::string& net) : state_(std::make_shared<GraphSpec>(load_graph(net))) {}

Graph& Graph::add(const std::string& name, const std::string& type,
                  const std::vector<std::string>& inputs, const Settings& settings) {
  GraphSpec longer = *state_;
  LayerSpec& layer = longer.layers.emplace_back(LayerSpec{name, type, inputs});
  for (const auto& [key, value] : settings) layer.settings[key] = value_as_text(value);
  state_ = std::make_shared<GraphSpec>(std::move(longer));
  return *this;
}

Graph& Graph::set(const std::string& layer, const std::string& key, const Options::Value& value) {
  GraphSpec changed = *state_;
  std::vector<std::string> names;
  for (LayerSpec& spec : changed.layers) {
    names.push_back(spec.name);
    if (spec.name != layer) continue;
    spec.settings[key] = value_as_text(value);
    state_ = std::make_shared<GraphSpec>(std::move(changed));
    return *this;
  }
  fail_usage("there is no layer {}; {}", quote(layer), suggest(layer, names));
}

std::string Graph::to_toml() const { return print_graph(*state_); }

}  // namespace gradfold
