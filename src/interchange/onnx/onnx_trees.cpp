// A forest in ONNX, as one TreeEnsembleRegressor.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "interchange/onnx/onnx_features.h"
#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

// Rounds a threshold down to a float, so that every float falls on the same side of both.
float round_down(double threshold) {
  const float nearest = as_float(threshold);
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

// Whether some split separates values that round to the same float. A fit with float edges makes
// such a split only where it must. In any other forest the signs are a threshold so large that
// floats skip whole numbers, or two thresholds between the same two floats.
bool splits_within_floats(const ModelParts& model) {
  constexpr double kWholeFloats = 0x1p24;
  constexpr double kStandsForInfinity = 1e300;
  std::map<uint32_t, std::set<double>> by_feature;
  for (const Tree& tree : model.forest.trees) {
    for (const Node& node : tree.nodes) {
      if (model.schema.features[node.feature].type != FieldType::kCategory &&
          std::isfinite(node.threshold) && !is_float_edge(node.threshold))
        by_feature[node.feature].insert(node.threshold);
    }
  }
  for (const auto& [feature, thresholds] : by_feature) {
    float previous = NAN;
    for (const double threshold : thresholds) {
      const double size = std::fabs(threshold);
      if (model.schema.float_edges || (size >= kWholeFloats && size < kStandsForInfinity) ||
          round_down(threshold) == previous)
        return true;
      previous = round_down(threshold);
    }
  }
  return false;
}

// The attributes of a TreeEnsembleRegressor.
class Ensemble {
 public:
  // `columns` says where the ensemble finds each feature.
  Ensemble(const ModelParts& model, const Integers& columns) : model_(model), inputs_(columns) {
    for (const Tree& tree : model.forest.trees) add_tree(tree);
    if (model.forest.trees.empty()) add_tree({.leaves = {Leaf{}}});
  }

  std::vector<OnnxGraph::Attribute> attributes(bool doubles) const {
    const auto reals = [doubles](const std::string& name, const std::vector<double>& values,
                                 float (*narrow)(double)) -> OnnxGraph::Attribute {
      std::vector<float> floats(values.size());
      std::ranges::transform(values, floats.begin(), narrow);
      if (doubles) return {name + "_as_tensor", OnnxGraph::Doubles{values}};
      return {name, floats};
    };
    return {{"n_targets", std::ssize(model_.forest.base)},
            reals("base_values", model_.forest.base, score_as_float),
            {"nodes_treeids", trees_},
            {"nodes_nodeids", ids_},
            {"nodes_modes", modes_},
            {"nodes_featureids", columns_},
            reals("nodes_values", values_, round_down),
            {"nodes_truenodeids", if_true_},
            {"nodes_falsenodeids", if_false_},
            {"nodes_missing_value_tracks_true", missing_true_},
            {"target_treeids", leaf_trees_},
            {"target_nodeids", leaf_ids_},
            {"target_ids", leaf_outputs_},
            reals("target_weights", leaf_values_, score_as_float)};
  }

 private:
  struct Test {
    const char* mode = "LEAF";
    int64_t column = 0;
    double value = 0;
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
      Test test{"BRANCH_LEQ",      inputs_[node.feature], node.threshold,
                node.missing_left, id_of(node.left),      id_of(node.right)};
      if (node.categories.empty()) {
        if (model_.schema.features[node.feature].is_categorical()) test.value = -HUGE_VAL;
        add(id++, test);
      }
      for (const uint32_t label : node.categories) {
        const int64_t next = label == node.categories.back() ? test.if_false : id + 1;
        add(id++, {"BRANCH_EQ", test.column, static_cast<double>(label), node.missing_left,
                   test.if_true, next});
      }
    }
    for (const Leaf& leaf : tree.leaves) {
      leaf_trees_.push_back(tree_count_);
      leaf_ids_.push_back(id);
      leaf_outputs_.push_back(tree.output);
      leaf_values_.push_back(leaf.value);
      add(id++, {});
    }
    ++tree_count_;
  }

  const ModelParts& model_;
  const Integers& inputs_;
  int64_t tree_count_ = 0;
  Integers trees_, ids_, columns_, missing_true_, if_true_, if_false_, leaf_trees_, leaf_ids_,
      leaf_outputs_;
  std::vector<double> values_, leaf_values_;
  std::vector<std::string> modes_;
};

// Returns the codes that the trees test, as (rows, 1), with NaN for missing.
std::string add_codes(OnnxGraph& graph, OnnxFeatures& features, size_t feature, const Field& field,
                      OnnxGraph::Type type) {
  const int64_t other = std::ssize(field.labels);
  const std::string positions = features.label_positions(feature, other);
  const std::string is_missing =
      field.has_code_for_others()
          ? graph.add_node("IsNaN", {features.to_float(features.column(feature))})
          : graph.add_node("Equal", {positions, graph.add_constant(Integers{other})});
  return graph.add_node("Where",
                        {is_missing, features.constant({NAN}), graph.add_cast(positions, type)});
}

}  // namespace

float score_as_float(double score) {
  if (std::isinf(as_float(score))) fail("ONNX cannot represent the score {} as a float", score);
  return static_cast<float>(score);
}

std::vector<size_t> add_onnx_trees(OnnxGraph& graph, const ModelParts& model, bool doubles) {
  doubles = doubles || splits_within_floats(model);
  const OnnxGraph::Type type = doubles ? OnnxGraph::Type::kDouble : OnnxGraph::Type::kFloat;
  const std::vector<Field>& fields = model.schema.features;
  OnnxFeatures features(graph, model.schema, type);
  // The codes of each categorical feature are a further column.
  std::vector<std::string> parts{features.matrix()};
  Integers columns(fields.size());
  for (const uint32_t feature : UsedFeatures(model.forest, fields.size()).features) {
    const Field& field = fields[feature];
    columns[feature] = feature;
    if (!field.is_categorical() && !(field.ordered && field.foreign.library == Library::kNone))
      continue;
    columns[feature] = std::ssize(fields) + std::ssize(parts) - 1;
    parts.push_back(add_codes(graph, features, feature, field, type));
  }
  const std::string all =
      parts.size() == 1 ? parts.front() : graph.add_node("Concat", parts, {{"axis", int64_t{1}}});
  graph.add_node("ml.TreeEnsembleRegressor", {all}, Ensemble(model, columns).attributes(doubles),
                 "raw");
  return {model.scores()};
}

}  // namespace gradfold
