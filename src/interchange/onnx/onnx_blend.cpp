// The nets of a blend in ONNX.
#include <cmath>

#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

// Works out every kind of input for every column, and keeps each column's own.
std::string add_net_inputs(OnnxGraph& graph, const BlendNet& net, const std::string& matrix,
                           const Integers& columns) {
  using enum OnnxGraph::Type;
  Integers places;
  std::vector<double> centres;
  std::vector<double> scales;
  std::vector<Floats> is_kind(4, Floats(net.inputs.size()));
  for (const NetInput& input : net.inputs) {
    is_kind[static_cast<size_t>(input.kind)][places.size()] = 1;
    places.push_back(columns[input.feature]);
    centres.push_back(input.centre);
    scales.push_back(input.scale);
  }
  const auto node = [&](const char* op, const Texts& inputs) { return graph.add_node(op, inputs); };
  const std::string values = graph.add_cast(
      graph.add_node("Gather", {matrix, graph.add_constant(places)}, {{"axis", int64_t{1}}}),
      kDouble);
  const std::string z = graph.add_cast(
      node("Mul", {node("Sub", {values, graph.add_doubles(centres)}), graph.add_doubles(scales)}),
      kFloat);
  const std::string zero = graph.add_scalar(0);
  const std::string is_missing = node("IsNaN", {z});
  const std::string within =
      node("Clip", {node("Where", {is_missing, zero, z}), graph.add_scalar(-NetInput::kHardLimit),
                    graph.add_scalar(NetInput::kHardLimit)});
  const std::string bent = node("Div", {within, graph.add_scalar(NetInput::kSoftLimit)});
  const std::string divisor =
      node("Sqrt", {node("Add", {node("Mul", {bent, bent}), graph.add_scalar(1)})});
  Texts terms{node("Div", {within, divisor}), is_missing, node("Equal", {z, zero}),
              node("Greater", {z, zero})};
  for (size_t kind = 0; kind < terms.size(); ++kind)
    terms[kind] =
        node("Mul", {graph.add_cast(terms[kind], kFloat), graph.add_constant(is_kind[kind])});
  return node("Sum", terms);
}

}  // namespace

std::string plus_blend_net(OnnxGraph& graph, const BlendNet& net, const std::string& matrix,
                           const Integers& columns, const std::string& scores) {
  const std::string outputs = add_net_layers(
      graph, *net.net,
      {{net.net->network.inputs.front().name, add_net_inputs(graph, net, matrix, columns)}});
  const auto number = [&](double value) { return graph.add_scalar(score_as_float(value)); };
  const NetReading& reading = net.net->reading;
  const std::string own = graph.add_node(
      "Add", {graph.add_node("Mul", {outputs, number(reading.scale)}), number(reading.offset)});
  const std::string kept = graph.add_node("Clip", {own, number(net.low), number(net.high)});
  return graph.add_node("Add", {scores, graph.add_node("Mul", {kept, number(net.share)})});
}

bool nets_need_doubles(const std::vector<BlendNet>& nets) {
  const auto is_fine = [](const NetInput& input) {
    return input.kind == NetInput::Kind::kNumber &&
           (std::fabs(input.centre) * input.scale > 0x1p11 ||
            std::fabs(std::log2(input.scale)) > 100);
  };
  return std::ranges::any_of(
      nets, [&](const BlendNet& net) { return std::ranges::any_of(net.inputs, is_fine); });
}

}  // namespace gradfold
