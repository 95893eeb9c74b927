#include "interchange/onnx/onnx_export.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

using enum OnnxGraph::Type;

OnnxForm choose_form(const ModelParts& model, std::string_view format, bool has_offsets) {
  const auto form =
      static_cast<OnnxForm>(std::ranges::find(kOnnxFormats, format) - kOnnxFormats.begin());
  const Schema& schema = model.schema;
  const bool is_table = !model.net || (model.net->reading.table && !is_image(schema));
  const bool needs_columns = has_offsets || !schema.derived.empty() ||
                             std::ranges::count(schema.features, FieldType::kBag, &Field::type) > 0;
  return form == OnnxForm::kMatrix && is_table && needs_columns ? OnnxForm::kColumns : form;
}

std::string plus_offsets(OnnxGraph& graph, const OnnxScores& scores, const Texts& names) {
  if (names.empty()) return scores.name;
  if (scores.axes != std::vector{names.size()}) {
    fail_usage("init_score has {}, but needs one for each of the model's {}",
               count_of(names.size(), "column"), count_of(scores.axes.front(), "raw score"));
  }
  Texts inputs;
  for (const std::string& name : names) inputs.push_back(graph.add_input(name, kDouble, {1}));
  graph.add_metadata("offsets", nlohmann::json(inputs).dump());
  return graph.add_node("Add", {scores.name, graph.add_cast(graph.add_joined(inputs), kFloat)});
}

std::string add_link(OnnxGraph& graph, Link link, const std::string& raw, size_t count) {
  const auto times = [&](double factor) {
    return graph.add_node("Mul", {raw, graph.add_scalar(score_as_float(factor))});
  };
  std::string scores = link.scale == 1 ? raw : times(link.scale);
  switch (link.kind) {
    case Link::Kind::kIdentity:
      break;
    case Link::Kind::kExp:
      return graph.add_node("Exp", {scores});
    case Link::Kind::kSigmoid:
      return graph.add_node("Sigmoid", {scores});
    case Link::Kind::kBinary:
      return graph.add_node("Sigmoid", {graph.add_joined({times(-link.scale), scores})});
    case Link::Kind::kSoftmax:
      return graph.add_node("Softmax", {scores});
    case Link::Kind::kSorted:
      return graph.add_node("TopK",
                            {scores, graph.add_constant(Integers{static_cast<int64_t>(count)})},
                            {{"largest", int64_t{0}}});
    case Link::Kind::kSoftplus:
      return graph.add_node("Softplus", {scores});
    case Link::Kind::kSignedSquare:
      return graph.add_node("Mul", {scores, graph.add_node("Abs", {scores})});
  }
  return scores;
}

// `ranked` has a number for each class, which is largest for the likeliest.
void add_label(OnnxGraph& graph, const Field& target, const std::string& ranked) {
  Integers numbers;
  for (const std::string& label : target.labels) {
    if (const auto number = parse_integer(label); number && !target.is_categorical())
      numbers.push_back(*number);
  }
  const bool whole = numbers.size() == target.labels.size();
  const std::string likeliest =
      graph.add_node("ArgMax", {ranked}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
  const std::string classes =
      whole ? graph.add_constant(numbers) : graph.add_constant(target.labels);
  graph.add_output("label", graph.add_node("Gather", {classes, likeliest}),
                   whole ? kInt64 : kString, {});
  graph.add_metadata("classes",
                     (whole ? nlohmann::json(numbers) : nlohmann::json(target.labels)).dump());
}

}  // namespace

std::string export_onnx(const ModelParts& model, std::string_view format,
                        const std::vector<std::string>& offsets) {
  OnnxGraph graph;
  const Schema& schema = model.schema;
  const OnnxForm form = choose_form(model, format, !offsets.empty());
  const OnnxScores scores = model.net ? add_onnx_net(graph, *model.net, schema, form)
                                      : add_onnx_trees(graph, model, form);
  const std::vector<size_t>& axes = scores.axes;
  const std::string raw = plus_offsets(graph, scores, offsets);
  const std::string linked = add_link(graph, model.link, raw, axes.front());
  const bool classifier = !schema.target.labels.empty();
  if (classifier) add_label(graph, schema.target, linked);
  if (!schema.targets.empty()) graph.add_metadata("targets", nlohmann::json(schema.targets).dump());
  graph.add_output(classifier ? "probabilities" : "prediction", linked, kFloat,
                   axes.size() > 1 ? axes : std::vector{model.link.outputs(axes.front())});
  graph.add_output("raw", raw, kFloat, axes);
  return graph.serialise();
}

}  // namespace gradfold
