#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/foreign.h"
#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

void add_link(OnnxGraph& graph, Link link, const std::string& output) {
  const auto times = [&](double factor) {
    return graph.add_node("Mul", {"raw", graph.add_constant(Floats{score_as_float(factor)})});
  };
  if (link.kind == Link::Kind::kSorted)
    fail("an ONNX export cannot keep several quantiles in order; train a model for each");
  constexpr std::array kOperators{"Identity", "Exp", "Sigmoid", "Sigmoid", "Softmax"};
  std::string scores = link.scale == 1 ? "raw" : times(link.scale);
  if (link.kind == Link::Kind::kBinary)
    scores = graph.add_node("Concat", {times(-link.scale), scores}, {{"axis", int64_t{1}}});
  graph.add_node(kOperators[static_cast<size_t>(link.kind)], {scores}, {}, output);
}

void add_label(OnnxGraph& graph, const Field& target) {
  Integers numbers;
  for (const std::string& label : target.labels) {
    if (const auto number = parse_integer(label); number && !target.is_categorical())
      numbers.push_back(*number);
  }
  const bool whole = numbers.size() == target.labels.size();
  const std::string likeliest =
      graph.add_node("ArgMax", {"probabilities"}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
  graph.add_node(
      "Gather",
      {whole ? graph.add_constant(numbers) : graph.add_constant(target.labels), likeliest}, {},
      "label");
  graph.add_output("label", whole ? OnnxGraph::Type::kInt64 : OnnxGraph::Type::kString, {});
}

}  // namespace

std::string export_onnx(const ModelParts& model, bool doubles) {
  OnnxGraph graph;
  const std::vector<size_t> axes = model.net
                                       ? add_onnx_net(graph, *model.net, model.schema, doubles)
                                       : add_onnx_trees(graph, model, doubles);
  const bool classifier = !model.schema.target.labels.empty();
  const std::string output = classifier ? "probabilities" : "prediction";
  add_link(graph, model.link, output);
  if (classifier) add_label(graph, model.schema.target);
  graph.add_output(output, OnnxGraph::Type::kFloat,
                   axes.size() > 1 ? axes : std::vector{model.link.outputs(axes.front())});
  graph.add_output("raw", OnnxGraph::Type::kFloat, axes);
  return graph.serialise();
}

}  // namespace gradfold
