// A network in ONNX: its inputs as the model reads them, and then its layers.
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "interchange/onnx/onnx_features.h"
#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

using Inputs = std::map<std::string, std::string>;
using enum OnnxGraph::Type;

// Whether rounding some feature to a float would move it by about 0.4% of its deviation or more,
// or would leave the range of floats.
bool needs_doubles(const TableEncoding& encoding) {
  for (size_t feature = 0; feature < encoding.means.size(); ++feature) {
    const double scale = encoding.scales[feature];
    if (std::fabs(encoding.means[feature]) * scale > 0x1p16 ||
        (scale > 0 && std::fabs(std::log2(scale)) > 100))
      return true;
  }
  return false;
}

// The mean comes off in two parts, so that its own rounding adds no error.
std::string standardised(OnnxGraph& graph, OnnxFeatures& features, const std::string& column,
                         double mean, double scale) {
  const double most = std::isinf(as_float(mean)) ? mean : as_float(mean);
  const std::string centred =
      graph.add_node("Sub", {graph.add_node("Sub", {column, features.constant({most})}),
                             features.constant({mean - most})});
  return features.to_float(graph.add_node("Mul", {centred, features.constant({scale})}));
}

Inputs batch_inputs(OnnxGraph& graph, const Network& net) {
  Inputs inputs;
  for (const InputSpec& input : net.inputs) {
    inputs[input.name] = graph.add_input(
        input.name, input.is_lists() ? kInt64 : kFloat,
        input.is_lists() ? std::vector<size_t>{input.single ? 1 : OnnxGraph::kAnyLength}
                         : net.axes(input.shape));
    if (input.weighted)
      inputs[input.name + ".weights"] =
          graph.add_input(input.name + ".weights", kFloat, {OnnxGraph::kAnyLength});
  }
  return inputs;
}

Inputs table_inputs(OnnxGraph& graph, const Network& net, const Schema& schema,
                    const TableEncoding& encoding, OnnxForm form) {
  if (is_image(schema)) {
    const std::string pixels =
        graph.add_input("input", kFloat, net.axes(schema.features.front().shape));
    const std::string centred =
        graph.add_node("Sub", {pixels, graph.add_scalar(encoding.means[0])});
    return {{net.inputs.front().name,
             graph.add_node("Mul", {centred, graph.add_scalar(encoding.scales[0])})}};
  }
  std::vector<uint32_t> all(schema.features.size());
  std::iota(all.begin(), all.end(), 0);
  OnnxFeatures features(graph, schema, form, needs_doubles(encoding), all);
  Inputs inputs;
  std::vector<std::string> numbers;
  size_t next_list = encoding.numbers(schema) > 0 ? 1 : 0;
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const Field& field = schema.features[feature];
    if (is_embedded(field)) {
      inputs[net.inputs[next_list++].name] =
          field.is_categorical() ? features.label_positions(feature) : features.items(feature);
      continue;
    }
    const std::string column = features.value(feature);
    const std::string standard =
        standardised(graph, features, column, encoding.means[feature], encoding.scales[feature]);
    const std::string clipped = graph.add_node(
        "Clip", {standard, graph.add_scalar(-kMostDeviations), graph.add_scalar(kMostDeviations)});
    numbers.push_back(graph.add_node(
        "Where", {graph.add_node("IsNaN", {standard}), graph.add_scalar(0), clipped}));
    if (encoding.flags_missing[feature] != 0)
      numbers.push_back(
          graph.add_cast(graph.add_node("IsNaN", {features.to_float(column)}), kFloat));
  }
  if (!numbers.empty()) inputs[net.inputs.front().name] = graph.add_joined(numbers);
  return inputs;
}

}  // namespace

OnnxScores add_onnx_net(OnnxGraph& graph, const NetModel& net, const Schema& schema,
                        OnnxForm form) {
  const NetReading& reading = net.reading;
  if (form != OnnxForm::kMatrix && (!reading.table || is_image(schema)))
    fail_usage("that form of ONNX is for models of tables; export this network as onnx");
  const std::vector<size_t> axes = net.network.axes(net.network.output.shape);
  std::string last =
      add_net_layers(graph, net,
                     reading.table ? table_inputs(graph, net.network, schema, *reading.table, form)
                                   : batch_inputs(graph, net.network));
  if (axes.size() == 2) {
    const Integers shape{0, static_cast<int64_t>(axes[0]), static_cast<int64_t>(axes[1])};
    last = graph.add_node("Reshape", {last, graph.add_constant(shape)});
  }
  return {graph.add_node("Add", {graph.add_node("Mul", {last, graph.add_scalar(reading.scale)}),
                                 graph.add_scalar(reading.offset)}),
          axes};
}

}  // namespace gradfold
