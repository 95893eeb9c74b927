// Networks for those who write their own training loop. docs/reference/layers.md lists the layers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"
#include "gradfold/model.h"
#include "gradfold/options.h"

namespace gradfold {

struct GraphSpec;

/// Layers in order, each reading earlier ones. The last is the output.
class GRADFOLD_API Graph {
 public:
  /// A layer's settings by name, as docs/reference/layers.md lists them.
  using Settings = std::vector<std::pair<std::string, Options::Value>>;

  /// Makes a graph with no layers.
  Graph();
  /// From a preset's name, the path of a TOML file, or such a file's text. Throws, naming the line,
  /// if that cannot be read.
  explicit Graph(const std::string& net);

  /// Adds a layer, and returns the graph. Without `inputs`, it reads the layer before it. A list of
  /// numbers is written "0.5,-0.5". Settings are checked when a Net is made.
  Graph& add(const std::string& name, const std::string& type,
             const std::vector<std::string>& inputs = {}, const Settings& settings = {});

  /// Changes one setting of a layer, and returns the graph. Throws if there is no such layer.
  Graph& set(const std::string& layer, const std::string& key, const Options::Value& value);

  /// Returns the graph as text, which the option `net` takes.
  std::string to_toml() const;

 private:
  friend struct Internals;
  std::shared_ptr<const GraphSpec> state_;
};

/// Views of the caller's memory, by the names of the graph's inputs.
struct Batch {
  /// Numbers, or a list of indices for each row.
  struct Input {
    std::span<const float> values = {};           ///< (rows, ...), or a weight for each index
    std::span<const std::uint32_t> indices = {};  ///< every list, one after another
    std::span<const std::uint64_t> offsets = {};  ///< rows + 1; empty if all lists are equally long
  };

  std::size_t rows = 0;                                   ///< the number of samples
  std::map<std::string, Input, std::less<>> inputs = {};  ///< by the name of the layer
  /// (rows, outputs), or for multiclass (rows) of class numbers.
  std::span<const float> targets = {};
  std::span<const float> weights = {};  ///< (rows), or empty
};

/// A network in training. The context must outlive it, and one thread at a time may use it.
class GRADFOLD_API Net {
 public:
  /// Draws first weights from the option `random_state`. Throws, naming the layer, if the graph's
  /// shapes do not fit.
  Net(const Context& context, const Graph& graph, const Options& options = {});
  /// Starts from a model's weights and options. Throws if it holds trees.
  Net(const Context& context, const Model& model, const Options& options = {});
  /// Takes over the other's weights and optimiser.
  Net(Net&& other) noexcept;
  /// Likewise.
  Net& operator=(Net&& other) noexcept;
  ~Net();

  /// Takes one step, and returns the mean loss before it. If that is not finite, it throws and
  /// changes nothing. Once batches have stopped growing, it allocates no memory. It also throws if
  /// an input has the wrong size, or an index is out of range.
  double step(const Batch& batch);

  /// Returns how many values the last layer gives for a sample.
  std::size_t outputs() const;
  /// Writes the last layer's values, as (rows, outputs). Throws as step() does for a bad batch.
  void predict(const Batch& batch, std::span<float> out);

  /// Changes an option between steps. Throws for one that cannot change, such as `optimizer`.
  void set_option(const std::string& name, const Options::Value& value);
  /// For one layer: learning_rate, weight_decay, clip, bias_clip or frozen.
  void set_option(const std::string& layer, const std::string& name, const Options::Value& value);

  /// Names such as "hidden.weight", with shapes in PyTorch's order.
  std::map<std::string, std::vector<std::size_t>> shapes() const;
  /// Returns a copy of one tensor, row-major. Throws if there is none of that name.
  std::vector<float> weights(const std::string& name);
  /// Replaces one tensor. Throws unless `values` are as many, and finite.
  void set_weights(const std::string& name, std::span<const float> values);

  /// A copy of the network as it is now.
  Model model();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Trains the network that the option `net` names on files of chess positions. The files in `valid`
/// are scored together after every epoch. Throws, naming the place, if a file is damaged.
GRADFOLD_API Model train_chess(const Context& context, const std::vector<std::string>& files,
                               const Options& options, const std::vector<std::string>& valid = {});

}  // namespace gradfold
