#include "nets/graph/blueprint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "nets/graph/image_settings.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

constexpr size_t kMostLayers = 65536;
constexpr double kMostWeights = 1e10;  // in one parameter
constexpr std::array kLayerOptions{"learning_rate", "weight_decay", "clip", "bias_clip", "frozen"};

LayerType find_type(const std::string& name) {
  std::vector<std::string> known;
  for (const auto& types : {input_layers(), sparse_layers(), dense_layers(), elementwise_layers(),
                            conv_layers(), image_layers(), norm_layers()}) {
    for (const LayerType& type : types) {
      if (type.name == name) return type;
      known.emplace_back(type.name);
    }
  }
  fail("there is no type {}; {}", quote(name), suggest(name, known));
}

void check_name(const std::string& name) {
  const auto allowed = [](char c) {
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '-';
  };
  if (name.empty() || !std::ranges::all_of(name, allowed))
    fail("a name may hold only letters, digits, _ and -");
}

template <class Action>
void in_layer(const LayerSpec& layer, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    fail("layer {}: {}", quote(layer.name), error.what());
  }
}

std::vector<std::string> inputs_of(const GraphSpec& graph, size_t index) {
  const LayerSpec& layer = graph.layers[index];
  if (!layer.inputs.empty() || index == 0 || find_type(layer.type).most_inputs == 0)
    return layer.inputs;
  return {graph.layers[index - 1].name};
}

// Readers are counted first, so that a layer knows whether anything else needs its input.
std::map<std::string, size_t> count_readers(const GraphSpec& graph) {
  std::map<std::string, size_t> readers;
  for (size_t index = 0; index < graph.layers.size(); ++index) {
    const LayerSpec& layer = graph.layers[index];
    in_layer(layer, [&] {
      for (const std::string& input : inputs_of(graph, index))
        ++readers[input.substr(0, input.find('.'))];
    });
    if (const auto bucket = layer.settings.find("bucket"); bucket != layer.settings.end())
      ++readers[bucket->second];
  }
  ++readers[graph.layers.back().name];
  return readers;
}

}  // namespace

void LayerOptions::set(const std::string& key, const Options::Value& value) {
  if (std::ranges::find(kLayerOptions, key) == kLayerOptions.end()) {
    fail_usage("a layer has no option {}; {}", quote(key),
               suggest(key, {kLayerOptions.begin(), kLayerOptions.end()}));
  }
  if (key != "frozen") return set_option(options, key, value);
  const SettingTexts given{{key, value_as_text(value)}};
  frozen = SettingReader(given).flag(key, false);
}

Blueprint::Blueprint(const GraphSpec& graph) {
  if (graph.layers.empty() || graph.layers.size() > kMostLayers)
    fail("the net has {} layers, but needs from 1 to {}; each is a [[layer]]", graph.layers.size(),
         kMostLayers);
  std::map<std::string, size_t> readers = count_readers(graph);
  Site::Names names;
  for (size_t index = 0; index < graph.layers.size(); ++index) {
    const LayerSpec& spec = graph.layers[index];
    in_layer(spec, [&] {
      check_name(spec.name);
      if (names.contains(spec.name)) fail("an earlier layer has this name");
      layers.push_back({spec.name, {}, {}});
      const size_t known_parameters = parameters.size();
      Site site(*this, names, spec, inputs_of(graph, index));
      const LayerType type = find_type(spec.type);
      if (site.inputs() < type.fewest_inputs || site.inputs() > type.most_inputs)
        fail("it takes {}{}, but has {}", count_of(type.fewest_inputs, "input"),
             type.most_inputs > type.fewest_inputs ? " or more" : "", site.inputs());
      std::unique_ptr<Layer> layer = type.make(site);
      for (const char* key : kLayerOptions) {
        if (parameters.size() > known_parameters && site.settings.has(key))
          layers.back().set(key, site.settings.text(key));
      }
      site.settings.refuse_unknown();
      if (!names.contains(spec.name)) return;
      Site::Named& named = names.at(spec.name);
      named.readers = readers[spec.name];
      if (!layer) return;
      named.layer = layer.get();
      steps.push_back({std::move(layer), std::get<Value>(named.output).learns});
    });
  }
  for (const LayerSpec& spec : graph.layers) {
    if (readers[spec.name] == 0)
      in_layer(spec, [] { fail("nothing reads it; only the last layer is the output"); });
  }
  in_layer(graph.layers.back(), [&] {
    output = Site(*this, names, graph.layers.back(), {graph.layers.back().name}).value(0);
    if (!output.learns) fail("it is the output, but no weights lead to it");
  });
  plan.add_writer(output, SIZE_MAX);  // the loss writes the output's gradient
}

std::vector<size_t> Blueprint::axes(Shape shape) const {
  std::vector<size_t> all = axes_of(shape);
  if (const auto one = std::ranges::find(all, 1);
      reads_signals && all.size() == 3 && one != all.end())
    all.erase(shape.height == 1 ? all.begin() + 1 : one);
  return all;
}

const Site::Named& Site::find(const std::string& name) const {
  if (const auto found = names_.find(name); found != names_.end()) {
    if (!found->second.refusal.empty()) fail("{}", found->second.refusal);
    return found->second;
  }
  std::vector<std::string> known;
  for (const auto& [other, named] : names_) {
    if (named.refusal.empty()) known.push_back(other);
  }
  fail("no earlier layer is named {}{}", quote(name),
       known.empty() ? "" : "; " + suggest(name, known));
}

Value Site::value(size_t input) const {
  const Value* found = std::get_if<Value>(&find(inputs_[input]).output);
  if (found == nullptr)
    fail("{} gives lists of indices, which a sparse or bag layer must read", quote(inputs_[input]));
  return *found;
}

Value Site::vector(size_t input) const {
  const Value found = value(input);
  if (found.shape.pixels() > 1)
    fail("{} gives an image of {}; flatten or pool it first", quote(inputs_[input]),
         describe(found.shape));
  return found;
}

Port Site::port(const Value& value) {
  return {value, blueprint.plan.add_writer(value, blueprint.layers.size())};
}

size_t Site::lists(size_t input) const {
  const size_t* found = std::get_if<size_t>(&find(inputs_[input]).output);
  if (found == nullptr)
    fail("{} gives numbers, but this layer reads lists of indices", quote(inputs_[input]));
  return *found;
}

size_t Site::bucket() {
  const size_t input = Site(blueprint, names_, spec_, {settings.text("bucket")}).lists(0);
  blueprint.inputs[input].single = true;
  if (!blueprint.order_by) blueprint.order_by = input;
  return input;
}

bool Site::may_overwrite_input() const {
  const Named& input = find(inputs_.front());
  return input.is_private && input.readers == 1;
}

Layer* Site::sole_source() const {
  const Named& input = find(inputs_.front());
  return input.readers == 1 ? input.layer : nullptr;
}

std::optional<HandedActivation> Site::take_activation() {
  Layer* source = sole_source();
  if (source == nullptr || source != blueprint.steps.back().layer.get()) return std::nullopt;
  std::optional<HandedActivation> handed = source->hand_over(blueprint.plan);
  if (handed) {
    names_.at(inputs_.front()).layer = nullptr;
    blueprint.steps.pop_back();
  }
  return handed;
}

size_t Site::add_parameter(const std::string& role, Parameter parameter) {
  std::vector<Parameter>& all = blueprint.parameters;
  double weights = 1;
  for (const size_t extent : parameter.shape) weights *= static_cast<double>(extent);
  if (weights > kMostWeights)
    fail("it would have {:.3g} weights, and the limit is {:.0e}", weights, kMostWeights);
  parameter.is_bias = role == "bias";
  const bool is_weight = role == "weight";
  if (!is_weight || !settings.has("tie")) {
    if (is_weight || parameter.bound > 0) parameter.bound = settings.real("init", parameter.bound);
    parameter.name = name() + "." + role;
    parameter.layer = blueprint.layers.size() - 1;
    all.push_back(std::move(parameter));
    return all.size() - 1;
  }
  const std::string owner = settings.text("tie");
  const auto tied = std::ranges::find(all, owner + "." + role, &Parameter::name);
  if (tied == all.end())
    fail("it is tied to {}, which is not an earlier layer with weights of its own", quote(owner));
  if (tied->kind != parameter.kind || tied->shape != parameter.shape) {
    fail("it needs weights of {}, but those of {} are {}{}", fmt::join(parameter.shape, " × "),
         quote(owner), fmt::join(tied->shape, " × "),
         tied->kind != parameter.kind ? ", and of another kind" : "");
  }
  if (parameter.tile_width == 0) tied->tile_width = 0;
  if (!parameter.trains_packed) tied->trains_packed = false;
  return tied - all.begin();
}

size_t Site::add_use(size_t parameter, Parameter::Use use) {
  std::vector<Parameter::Use>& uses = blueprint.parameters[parameter].uses;
  uses.push_back(use);
  return uses.size() - 1;
}

Value Site::new_value(Shape shape, bool learns, bool spans_slice) {
  if (shape.pixels() > kMostValues || shape.size() > kMostValues)
    fail("it would give {} values, and the limit is {}", describe(shape), kMostValues);
  return blueprint.plan.add_block(shape, learns, spans_slice);
}

Value Site::add_output(Shape shape, bool learns, bool spans_slice) {
  const Value output = new_value(shape, learns, spans_slice);
  set_output(output);
  return output;
}

void Site::set_output(const Value& value, bool keeps) {
  names_[name()] = {.output = value, .is_private = !keeps};
  blueprint.shapes[name()] = value.shape;
}

void Site::set_absorbed(const Value& value) {
  Layer* source = sole_source();
  set_output(value, true);
  names_[name()].layer = source;
}

Shape Site::shape_of(const std::string& layer) const {
  return Site(blueprint, names_, spec_, {layer}).value(0).shape;
}

size_t Site::add_input(InputSpec input) {
  if (input.is_lists()) names_[input.name] = {.output = blueprint.inputs.size()};
  blueprint.inputs.push_back(std::move(input));
  return blueprint.inputs.size() - 1;
}

}  // namespace gradfold
