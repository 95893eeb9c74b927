// A graph with its shapes checked and its memory planned, and how each type of layer joins one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "nets/graph/graph.h"
#include "nets/graph/layer.h"

namespace gradfold {

inline constexpr size_t kMostValues = size_t{1} << 26;  // in one sample of one layer
inline constexpr size_t kMostRows = size_t{1} << 31;    // of a table

struct InputSpec {
  std::string name;
  Shape shape;            // of numbers
  size_t range = 0;       // for lists: every index is below this
  bool weighted = false;  // each index has a weight
  bool single = false;    // each list has one index, as it picks a bucket
  bool of_chess = false;  // it is one side's features

  bool is_lists() const { return range > 0; }
};

// What a layer may set for itself in place of the run's options.
struct LayerOptions {
  std::string name;
  FitSpec options;
  std::optional<bool> frozen;

  void set(const std::string& key, const Options::Value& value);
};

struct Blueprint {
  struct Step {
    std::unique_ptr<Layer> layer;
    bool learns = false;
  };

  // An error names the layer. The parameters are left without values.
  explicit Blueprint(const GraphSpec& graph);

  std::vector<InputSpec> inputs;
  std::vector<Parameter> parameters;
  std::vector<Step> steps;
  std::vector<LayerOptions> layers;
  std::map<std::string, Shape> shapes;  // of each layer that gives numbers
  std::optional<chess::FeatureSet> features;
  std::optional<size_t> order_by;  // an input of buckets, by which a slice's samples are sorted
  bool multiplies_matrices = false;
  MemoryPlan plan;
  Value output;
};

// What a type of layer sees of the graph as it is added.
class Site {
 public:
  struct Named {
    std::variant<Value, size_t> output;  // a value, or an input of lists
    size_t readers = 0;
    bool is_private = false;  // its one reader may overwrite it, and its gradient
    Layer* layer = nullptr;
  };
  using Names = std::map<std::string, Named>;

  Site(Blueprint& blueprint, Names& names, const LayerSpec& spec, std::vector<std::string> inputs)
      : settings(spec.settings),
        blueprint(blueprint),
        names_(names),
        spec_(spec),
        inputs_(std::move(inputs)) {}

  const std::string& name() const { return spec_.name; }

  // Throws unless the number of inputs is in range, and returns it.
  size_t expect_inputs(size_t fewest, size_t most) const;
  Value value(size_t input) const;
  Value vector(size_t input) const;
  // As `value`, for a layer that will write to its gradient. Such writes go in this order.
  Port port(const Value& value);
  Shape shape_of(const std::string& layer) const;
  // An input of lists.
  size_t lists(size_t input) const;
  // The input that the setting `bucket` names.
  size_t bucket();
  // Whether the first input, and its gradient, can be overwritten.
  bool may_overwrite_input() const;
  // The layer that made the first input, if this is its one reader.
  Layer* sole_source() const;
  // Takes on the work of that layer, if it is an activation and the last to have been added.
  std::optional<HandedActivation> take_activation();

  // Returns its number. With the setting `tie`, a weight is that of the layer named.
  size_t add_parameter(const std::string& role, Parameter parameter);
  // Adds a use of a matrix or a table, and returns its number.
  size_t add_use(size_t parameter, Parameter::Use use = {});
  Value new_value(Shape shape, bool learns, bool spans_slice = false);

  // `keeps` says that the layer reads its output in the backward pass.
  void set_output(const Value& value, bool keeps = false);
  // For a layer whose work its sole source has taken on.
  void set_absorbed(const Value& value);
  size_t add_input(InputSpec input);

  SettingReader settings;
  Blueprint& blueprint;

 private:
  const Named& find(const std::string& name) const;

  Names& names_;
  const LayerSpec& spec_;
  std::vector<std::string> inputs_;
};

// Each returns null if nothing is left to do at run time.
using MakeLayer = std::unique_ptr<Layer> (*)(Site& site);

struct LayerType {
  std::string_view name;
  MakeLayer make;
  bool is_input = false;
};

std::span<const LayerType> input_layers();
std::span<const LayerType> sparse_layers();
std::span<const LayerType> dense_layers();
std::span<const LayerType> elementwise_layers();
std::span<const LayerType> conv_layers();
std::span<const LayerType> image_layers();

template <class Type>
std::unique_ptr<Layer> make_layer(Site& site) {
  return std::make_unique<Type>(site);
}

}  // namespace gradfold
