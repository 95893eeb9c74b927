#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "bindings.h"
#include "core/internals.h"
#include "core/text.h"
#include "model/model_state.h"
#include "model/net_model.h"

namespace gradfold::python {
namespace {

using Inputs =
    std::map<std::string,
             std::tuple<Array<const float>, Array<const uint32_t>, Array<const uint64_t>>>;

Batch batch_of(size_t rows, const Inputs& inputs) {
  Batch batch{rows};
  for (const auto& [name, arrays] : inputs) {
    const auto& [values, indices, offsets] = arrays;
    batch.inputs[name] = {span_of(values), span_of(indices), span_of(offsets)};
  }
  return batch;
}

class HeldNet {
 public:
  HeldNet(const std::string& graph, const nb::dict& options, int threads)
      : HeldNet(Graph(graph), to_options(options), threads) {}
  HeldNet(const Model& model, const nb::dict& options, int threads)
      : context_(threads), net_(context_, model, to_options(options)) {
    describe(state_of(model).net->network);
  }

  // Runs action(net) without the GIL, and one call at a time.
  template <class Action>
  auto with_net(const Action& action) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return action(net_);
  }

  std::set<std::string> list_inputs;
  std::vector<size_t> output_shape;

 private:
  HeldNet(const Graph& graph, const Options& options, int threads)
      : context_(threads), net_(context_, graph, options) {
    describe(Blueprint(Internals::state(graph)));
  }

  void describe(const Blueprint& blueprint) {
    for (const InputSpec& input : blueprint.inputs) {
      if (input.is_lists()) list_inputs.insert(input.name);
    }
    output_shape = blueprint.axes(blueprint.output.shape);
  }

  Context context_;
  Net net_;
  std::mutex mutex_;
};

std::string add_layer(const std::string& graph, const std::string& name, const std::string& type,
                      const std::vector<std::string>& inputs, const nb::dict& given) {
  Graph::Settings settings;
  for (const auto [key, value] : given) {
    settings.emplace_back(nb::cast<std::string>(key),
                          nb::isinstance<nb::list>(value)
                              ? join(nb::cast<std::vector<std::string>>(value), ",")
                              : nb::cast<std::string>(value));
  }
  return Graph(graph).add(name, type, inputs, settings).to_toml();
}

}  // namespace

void bind_net(nb::module_& module) {
  module.def("graph_text", [](const std::string& net) { return Graph(net).to_toml(); });
  module.def("set_layer", [](const std::string& graph, const std::string& layer,
                             const std::string& key, const std::string& value) {
    return Graph(graph).set(layer, key, value).to_toml();
  });
  module.def("add_layer", add_layer);
  nb::class_<HeldNet>(module, "Net")
      .def(nb::init<const std::string&, const nb::dict&, int>())
      .def(nb::init<const Model&, const nb::dict&, int>())
      .def_ro("list_inputs", &HeldNet::list_inputs)
      .def_ro("output_shape", &HeldNet::output_shape)
      .def_prop_ro("shapes", [](HeldNet& held) { return held.with_net(std::mem_fn(&Net::shapes)); })
      .def("step",
           [](HeldNet& held, size_t rows, const Inputs& inputs, const Array<const float>& targets,
              const Array<const float>& weights) {
             Batch batch = batch_of(rows, inputs);
             batch.targets = span_of(targets);
             batch.weights = span_of(weights);
             return held.with_net([&](Net& net) { return net.step(batch); });
           })
      .def("predict",
           [](HeldNet& held, size_t rows, const Inputs& inputs, const Array<float>& out) {
             held.with_net([&](Net& net) { net.predict(batch_of(rows, inputs), span_of(out)); });
           })
      .def(
          "set_option",
          [](HeldNet& held, const std::optional<std::string>& layer, const std::string& name,
             const std::string& value) {
            held.with_net([&](Net& net) {
              layer ? net.set_option(*layer, name, value) : net.set_option(name, value);
            });
          },
          nb::arg().none(), nb::arg(), nb::arg())
      .def("get_weights",
           [](HeldNet& held, const std::string& name, const Array<float>& out) {
             const std::vector<float> values =
                 held.with_net([&](Net& net) { return net.weights(name); });
             std::copy_n(values.begin(), std::min(values.size(), out.size()), out.data());
           })
      .def("set_weights",
           [](HeldNet& held, const std::string& name, const Array<const float>& values) {
             held.with_net([&](Net& net) { net.set_weights(name, span_of(values)); });
           })
      .def("model", [](HeldNet& held) { return held.with_net(std::mem_fn(&Net::model)); });
}

}  // namespace gradfold::python
