// A network in ONNX: its inputs as the model reads them, and then its layers.
#include <numeric>

#include "core/fail.h"
#include "core/text.h"
#include "store/foreign.h"
#include "store/onnx_features.h"
#include "store/onnx_layers.h"

namespace gradfold {
namespace {

using Floats = std::vector<float>;
using Inputs = std::map<std::string, std::string>;
using enum OnnxGraph::Type;

std::vector<size_t> axes_of(Shape shape) {
  return shape.pixels() == 1 ? std::vector{shape.channels}
                             : std::vector{shape.channels, shape.height, shape.width};
}

std::string standardised(OnnxGraph& graph, const std::string& value, const TableEncoding& encoding,
                         size_t feature) {
  return graph.add_node("Mul",
                        {graph.add_node("Sub", {value, graph.add_scalar(encoding.means[feature])}),
                         graph.add_scalar(encoding.scales[feature])});
}

Inputs batch_inputs(OnnxGraph& graph, const Network& net) {
  Inputs inputs;
  for (const InputSpec& input : net.inputs) {
    inputs[input.name] = input.name;
    graph.add_input(input.name, input.is_lists() ? kInt64 : kFloat,
                    input.is_lists() ? std::vector<size_t>{input.single ? 1 : OnnxGraph::kAnyLength}
                                     : axes_of(input.shape));
    if (input.weighted)
      graph.add_input(inputs[input.name + ".weights"] = input.name + ".weights", kFloat,
                      {OnnxGraph::kAnyLength});
  }
  return inputs;
}

Inputs table_inputs(OnnxGraph& graph, const Network& net, const Schema& schema,
                    const TableEncoding& encoding) {
  if (is_image(schema)) {
    graph.add_input("input", kFloat, axes_of(schema.features.front().shape));
    return {{net.inputs.front().name, standardised(graph, "input", encoding, 0)}};
  }
  add_feature_matrix(graph, schema);
  Inputs inputs;
  std::vector<std::string> numbers;
  size_t next_list = encoding.numbers(schema) > 0 ? 1 : 0;
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const Field& field = schema.features[feature];
    if (field.type == FieldType::kBag)
      fail_usage("ONNX cannot split the bag {} into its items; train without it, or export as raw",
                 quote(field.name));
    const std::string column = add_feature_column(graph, feature);
    if (field.is_categorical()) {
      Floats codes = input_codes(field);
      codes.push_back(-1);  // so that the list is never empty
      std::vector<int64_t> rows(codes.size());
      std::iota(rows.begin(), rows.end(), 0);
      inputs[net.inputs[next_list++].name] = graph.add_node(
          "ml.LabelEncoder", {column},
          {{"keys_floats", codes}, {"values_int64s", rows}, {"default_int64", rows.back()}});
      continue;
    }
    const std::string standard = standardised(graph, column, encoding, feature);
    const std::string clipped = graph.add_node(
        "Clip", {standard, graph.add_scalar(-kMostDeviations), graph.add_scalar(kMostDeviations)});
    numbers.push_back(graph.add_node(
        "Where", {graph.add_node("IsNaN", {standard}), graph.add_scalar(0), clipped}));
    if (encoding.flags_missing[feature] != 0)
      numbers.push_back(graph.add_node("Cast", {graph.add_node("IsNaN", {column})},
                                       {{"to", static_cast<int64_t>(kFloat)}}));
  }
  if (!numbers.empty())
    inputs[net.inputs.front().name] = graph.add_node("Concat", numbers, {{"axis", int64_t{1}}});
  return inputs;
}

}  // namespace

std::vector<size_t> add_onnx_net(OnnxGraph& graph, const NetModel& net, const Schema& schema) {
  const NetReading& reading = net.reading;
  const std::string last =
      add_net_layers(graph, net,
                     reading.table ? table_inputs(graph, net.network, schema, *reading.table)
                                   : batch_inputs(graph, net.network));
  graph.add_node("Add",
                 {graph.add_node("Mul", {last, graph.add_scalar(reading.scale)}),
                  graph.add_scalar(reading.offset)},
                 {}, "raw");
  return axes_of(net.network.output.shape);
}

}  // namespace gradfold
