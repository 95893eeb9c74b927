// A network as its file describes it, before any shape is checked.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gradfold/net.h"
#include "nets/graph/settings.h"
#include "options/fit_spec.h"

namespace gradfold {

struct LayerSpec {
  std::string name;
  std::string type;
  std::vector<std::string> inputs = {};
  SettingTexts settings = {};

  // A table holds a signal as a grey image, with a line for each channel.
  bool takes_images() const { return type == "image" || type == "signal"; }
};

struct GraphSpec {
  std::vector<LayerSpec> layers;
  FitSpec options;                    // defaults for a fit
  std::vector<SettingTexts> exports;  // the layout of a raw export

  // Returns the first layer of that type, or null.
  const LayerSpec* find_type(std::string_view type) const;
  // Returns the first layer that takes images or signals, or null.
  const LayerSpec* find_image_input() const;
};

struct Preset {
  std::string_view name;
  std::string_view text;
};

// Returns the files of presets/, which are built into the library.
std::span<const Preset> presets();
std::optional<std::string_view> find_preset(std::string_view name);

// `source` names the text in errors.
GraphSpec parse_graph(std::string_view text, const std::string& source);
// The same graph always gives the same text.
std::string print_graph(const GraphSpec& graph);

// `net` is a preset's name, a file's path, or TOML text.
GraphSpec load_graph(const std::string& net);

}  // namespace gradfold
