#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/fail.h"
#include "core/text.h"
#include "store/foreign.h"
#include "store/interchange.h"
#include "store/onnx_features.h"
#include "store/onnx_graph.h"

namespace gradfold {
namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

constexpr double kLargestFloat = std::numeric_limits<float>::max();

// The largest float that is at most `threshold`, so that floats compare with both alike.
float round_down(double threshold) {
  if (threshold < -kLargestFloat || threshold == HUGE_VAL)
    return threshold < 0 ? -HUGE_VALF : HUGE_VALF;
  const auto nearest = static_cast<float>(std::min(threshold, kLargestFloat));
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

float score_as_float(double score) {
  if (std::fabs(score) > kLargestFloat)
    fail("ONNX cannot represent the score {} as a float", score);
  return static_cast<float>(score);
}

// Where the ensemble finds a feature, and the value that stands for each of its labels.
struct Input {
  int64_t column = 0;
  Floats codes;
};

// The attributes of a TreeEnsembleRegressor.
class Ensemble {
 public:
  Ensemble(const ModelParts& model, const std::vector<Input>& inputs)
      : model_(model), inputs_(inputs) {
    for (const Tree& tree : model.forest.trees) add_tree(tree);
    if (model.forest.trees.empty()) add_tree({.leaves = {Leaf{}}});
  }

  std::vector<OnnxGraph::Attribute> attributes() const {
    Floats base(model_.forest.base.size());
    std::transform(model_.forest.base.begin(), model_.forest.base.end(), base.begin(),
                   score_as_float);
    return {{"n_targets", static_cast<int64_t>(base.size())},
            {"base_values", base},
            {"nodes_treeids", trees_},
            {"nodes_nodeids", ids_},
            {"nodes_modes", modes_},
            {"nodes_featureids", columns_},
            {"nodes_values", values_},
            {"nodes_truenodeids", if_true_},
            {"nodes_falsenodeids", if_false_},
            {"nodes_missing_value_tracks_true", missing_true_},
            {"target_treeids", leaf_trees_},
            {"target_nodeids", leaf_ids_},
            {"target_ids", leaf_outputs_},
            {"target_weights", leaf_values_}};
  }

 private:
  struct Test {
    const char* mode = "LEAF";
    int64_t column = 0;
    float value = 0;
    bool missing_true = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };

  void add(int64_t id, const Test& test) {
    trees_.push_back(tree_count_);
    ids_.push_back(id);
    modes_.emplace_back(test.mode);
    columns_.push_back(test.column);
    values_.push_back(test.value);
    missing_true_.push_back(test.missing_true ? 1 : 0);
    if_true_.push_back(test.if_true);
    if_false_.push_back(test.if_false);
  }

  // A categorical split is a chain of equality tests that share their left child.
  void add_tree(const Tree& tree) {
    Integers first_id{0};
    for (const Node& node : tree.nodes)
      first_id.push_back(first_id.back() + std::max<int64_t>(std::ssize(node.categories), 1));
    const auto id_of = [&](int32_t child) {
      return child >= 0 ? first_id[child] : first_id.back() + ~child;
    };
    int64_t id = 0;
    for (const Node& node : tree.nodes) {
      const Input& input = inputs_[node.feature];
      Test test{"BRANCH_LEQ",      input.column,     round_down(node.threshold),
                node.missing_left, id_of(node.left), id_of(node.right)};
      if (node.categories.empty()) {
        if (model_.schema.features[node.feature].is_categorical()) test.value = -HUGE_VALF;
        add(id++, test);
      }
      for (const uint32_t label : node.categories) {
        const int64_t next = label == node.categories.back() ? test.if_false : id + 1;
        add(id++,
            {"BRANCH_EQ", input.column, input.codes[label], node.missing_left, test.if_true, next});
      }
    }
    for (const Leaf& leaf : tree.leaves) {
      leaf_trees_.push_back(tree_count_);
      leaf_ids_.push_back(id);
      leaf_outputs_.push_back(tree.output);
      leaf_values_.push_back(score_as_float(leaf.value));
      add(id++, {});
    }
    ++tree_count_;
  }

  const ModelParts& model_;
  const std::vector<Input>& inputs_;
  int64_t tree_count_ = 0;
  Integers trees_, ids_, columns_, missing_true_, if_true_, if_false_, leaf_trees_, leaf_ids_,
      leaf_outputs_;
  Floats values_, leaf_values_;
  std::vector<std::string> modes_;
};

// Each categorical feature gets a second column, in which an unknown code has become NaN.
std::string add_inputs(OnnxGraph& graph, const Schema& schema, std::vector<Input>& inputs) {
  add_feature_matrix(graph, schema);
  std::vector<std::string> parts{"input"};
  for (const Field& feature : schema.features) {
    Input& input = inputs.emplace_back(Input{std::ssize(inputs), input_codes(feature)});
    if (feature.labels.empty() || !feature.foreign.unseen_is_missing) continue;
    const std::string column = add_feature_column(graph, inputs.size() - 1);
    parts.push_back(graph.add_node(
        "ml.LabelEncoder", {column},
        {{"keys_floats", input.codes}, {"values_floats", input.codes}, {"default_float", NAN}}));
    input.column = std::ssize(schema.features) + std::ssize(parts) - 2;
  }
  return parts.size() == 1 ? "input" : graph.add_node("Concat", parts, {{"axis", int64_t{1}}});
}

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

std::vector<size_t> add_trees(OnnxGraph& graph, const ModelParts& model) {
  std::vector<Input> inputs;
  const std::string features = add_inputs(graph, model.schema, inputs);
  graph.add_node("ml.TreeEnsembleRegressor", {features}, Ensemble(model, inputs).attributes(),
                 "raw");
  return {model.scores()};
}

}  // namespace

std::string export_onnx(const ModelParts& model) {
  OnnxGraph graph;
  const std::vector<size_t> axes =
      model.net ? add_onnx_net(graph, *model.net, model.schema) : add_trees(graph, model);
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
