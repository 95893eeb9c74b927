// A graph with its shapes checked and its memory planned, and how each type of layer joins one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "loss/net_loss.h"
#include "nets/graph/graph.h"
#include "nets/graph/layer.h"

namespace gradfold {

inline constexpr size_t kMostValues = size_t{1} << 26;  // in one sample of one layer
inline constexpr size_t kMostRows = size_t{1} << 31;    // of an embedding table, or of a batch

// The description that an input layer brings if it makes its own features and targets from samples.
class InputFeatures {
 public:
  virtual ~InputFeatures() = default;

  virtual Factoring factoring() const = 0;
  // Returns the loss that goes with the targets. Throws if that many outputs do not suit it.
  virtual NetLoss loss(size_t outputs, const FitSpec& options) const = 0;
};

struct InputSpec {
  std::string name;
  Shape shape = {};                         // of one sample, if the input is numbers
  size_t range = 0;                         // for lists: every index is below this
  bool weighted = false;                    // each index has a weight
  bool single = false;                      // each list has one index, as it picks a bucket
  const InputFeatures* features = nullptr;  // set if each index is one of these features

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

  // Errors name the layer at fault. The parameters are left without values.
  explicit Blueprint(const GraphSpec& graph);

  // As axes_of(), but a signal has two: (channels, length).
  std::vector<size_t> axes(Shape shape) const;
  // Whether the output has that shape, in which a signal may be a grey image.
  bool gives(Shape shape) const { return axes(output.shape) == axes(shape); }

  std::vector<InputSpec> inputs;
  std::vector<Parameter> parameters;
  std::vector<Step> steps;
  std::vector<LayerOptions> layers;
  std::map<std::string, Shape> shapes;            // of each layer that gives numbers
  std::unique_ptr<const InputFeatures> features;  // null unless an input layer brings them
  std::optional<size_t> order_by;  // an input of buckets, by which a slice's samples are sorted
  std::map<std::string, const ChannelNorm*> norms;  // of each batch_norm layer
  bool multiplies_matrices = false;
  bool reads_signals = false;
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
    std::string refusal = {};  // if set, the error for a layer that reads this name
  };
  using Names = std::map<std::string, Named>;

  Site(Blueprint& blueprint, Names& names, const LayerSpec& spec, std::vector<std::string> inputs)
      : settings(spec.settings),
        blueprint(blueprint),
        names_(names),
        spec_(spec),
        inputs_(std::move(inputs)) {}

  const std::string& name() const { return spec_.name; }
  const std::string& type() const { return spec_.type; }

  size_t inputs() const { return inputs_.size(); }
  Value value(size_t input) const;
  Value vector(size_t input) const;
  // Notes that this layer will write to the value's gradient, in the order of these calls.
  Port port(const Value& value);
  Shape shape_of(const std::string& layer) const;
  // Returns the place in blueprint.inputs of the lists of indices that this input names.
  size_t lists(size_t input) const;
  // Returns the place in blueprint.inputs of the input that the setting `bucket` names.
  size_t bucket();
  // Whether the first input, and its gradient, can be overwritten.
  bool may_overwrite_input() const;
  // Returns the layer that made the first input if this is its one reader, or else null.
  Layer* sole_source() const;
  // Takes over the work of sole_source(), if that is an activation and the last layer added.
  std::optional<HandedActivation> take_activation();

  // Returns the parameter's number. With the setting `tie`, it reuses the named layer's weight.
  size_t add_parameter(const std::string& role, Parameter parameter);
  // Adds a use of a matrix or an embedding table, and returns the use's number.
  size_t add_use(size_t parameter, Parameter::Use use = {});
  Value new_value(Shape shape, bool learns, bool spans_slice = false);
  // Makes a new value, and sets it as the layer's output.
  Value add_output(Shape shape, bool learns, bool spans_slice = false);

  // `keeps` says that the layer reads its output in the backward pass.
  void set_output(const Value& value, bool keeps = false);
  // Sets the output of a layer whose work sole_source() has taken over.
  void set_absorbed(const Value& value);
  size_t add_input(InputSpec input);
  // For a layer with several named outputs: reading the layer's own name fails with `message`.
  void refuse_readers(std::string message) { names_[name()].refusal = std::move(message); }

  SettingReader settings;
  Blueprint& blueprint;

 private:
  const Named& find(const std::string& name) const;

  Names& names_;
  const LayerSpec& spec_;
  std::vector<std::string> inputs_;
};

// Adds a layer to the blueprint, and returns null if that leaves nothing to do at run time.
using MakeLayer = std::unique_ptr<Layer> (*)(Site& site);

struct LayerType {
  std::string_view name;
  MakeLayer make;
  size_t fewest_inputs = 1;
  size_t most_inputs = 1;
};

// The files of layers/ and inputs/ each list the types of layer that they define.
std::vector<LayerType> input_layers();
std::vector<LayerType> sparse_layers();
std::vector<LayerType> dense_layers();
std::vector<LayerType> elementwise_layers();
std::vector<LayerType> conv_layers();
std::vector<LayerType> image_layers();
std::vector<LayerType> norm_layers();

template <class Type>
std::unique_ptr<Layer> make_layer(Site& site) {
  return std::make_unique<Type>(site);
}

}  // namespace gradfold
