// A forest in ONNX: one TreeEnsembleRegressor, and more beside it if some trees are linear.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "interchange/onnx/onnx_features.h"
#include "interchange/onnx/onnx_parts.h"

namespace gradfold {
namespace {

using enum OnnxGraph::Type;

// Rounds a threshold down to a float, so that every float falls on the same side of both.
float round_down(double threshold) {
  const float nearest = as_float(threshold);
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

// Whether some split separates values that round to the same float. A fit with float edges makes
// such a split only where it must. In any other forest the signs are a threshold so large that
// floats skip whole numbers, or two thresholds between the same two floats.
bool splits_within_floats(const ModelParts& model, const std::vector<Field>& fields) {
  constexpr double kWholeFloats = 0x1p24;
  constexpr double kStandsForInfinity = 1e300;
  std::map<uint32_t, std::set<double>> by_feature;
  for (const Tree& tree : model.forest.trees) {
    for (const Node& node : tree.nodes) {
      if (fields[node.feature].type != FieldType::kCategory && std::isfinite(node.threshold) &&
          !is_float_edge(node.threshold))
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

// What the trees read.
struct TreeInputs {
  const std::vector<Field>& fields;  // the features, and then those that are derived
  std::string matrix;                // a value of (rows, any)
  bool doubles;                      // whether that holds doubles or floats
  Integers columns;                  // by field: its column there
};

// The attributes of a TreeEnsembleRegressor.
class Ensemble {
 public:
  Ensemble(const TreeInputs& inputs, std::vector<double> base)
      : inputs_(inputs), base_(std::move(base)) {}

  // Each leaf adds leaf_value(its position, output) to each of the outputs.
  template <class LeafValue>
  void add_tree(const Tree& tree, Range outputs, const LeafValue& leaf_value) {
    int64_t id = add_splits(tree);
    for (size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
      for (size_t output = outputs.begin; output < outputs.end; ++output) {
        leaf_trees_.push_back(tree_count_);
        leaf_ids_.push_back(id);
        leaf_outputs_.push_back(static_cast<int64_t>(output));
        leaf_values_.push_back(static_cast<double>(leaf_value(leaf, output)));
      }
      add(id++, {});
    }
    ++tree_count_;
  }

  // Adds the node, which gives (rows, outputs) of floats.
  std::string write(OnnxGraph& graph) {
    if (tree_count_ == 0) add_tree({.leaves = {Leaf{}}}, {0, 1}, [](size_t, size_t) { return 0; });
    return graph.add_node("ml.TreeEnsembleRegressor", {inputs_.matrix},
                          attributes(inputs_.doubles));
  }

 private:
  std::vector<OnnxGraph::Attribute> attributes(bool doubles) const {
    const auto reals = [doubles](const std::string& name, const std::vector<double>& values,
                                 float (*narrow)(double)) -> OnnxGraph::Attribute {
      std::vector<float> floats(values.size());
      std::ranges::transform(values, floats.begin(), narrow);
      if (doubles) return {name + "_as_tensor", OnnxGraph::Doubles{values}};
      return {name, floats};
    };
    return {{"n_targets", std::ssize(base_)},
            reals("base_values", base_, score_as_float),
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

  // A categorical split is a chain of equality tests that share their left child. Returns the id of
  // the first leaf.
  int64_t add_splits(const Tree& tree) {
    Integers first_id{0};
    for (const Node& node : tree.nodes)
      first_id.push_back(first_id.back() + std::max<int64_t>(std::ssize(node.categories), 1));
    const auto id_of = [&](int32_t child) {
      return child >= 0 ? first_id[child] : first_id.back() + ~child;
    };
    int64_t id = 0;
    for (const Node& node : tree.nodes) {
      Test test{"BRANCH_LEQ",     inputs_.columns[node.feature],
                node.threshold,   node.missing_left,
                id_of(node.left), id_of(node.right)};
      if (node.categories.empty()) {
        if (inputs_.fields[node.feature].is_categorical()) test.value = -HUGE_VAL;
        add(id++, test);
      }
      for (const uint32_t label : node.categories) {
        const int64_t next = label == node.categories.back() ? test.if_false : id + 1;
        add(id++, {"BRANCH_EQ", test.column, static_cast<double>(label), node.missing_left,
                   test.if_true, next});
      }
    }
    return id;
  }

  const TreeInputs& inputs_;
  std::vector<double> base_;
  int64_t tree_count_ = 0;
  Integers trees_, ids_, columns_, missing_true_, if_true_, if_false_, leaf_trees_, leaf_ids_,
      leaf_outputs_;
  std::vector<double> values_, leaf_values_;
  std::vector<std::string> modes_;
};

// Adds the sum of some linear trees, as (rows) of doubles. An ensemble finds each row's leaves, and
// their terms are gathered from tables with a row for each leaf. `numbers` is the inputs' matrix as
// doubles, with a last column of zeros that pads the leaves with fewer terms.
std::string add_linear_trees(OnnxGraph& graph, const TreeInputs& inputs, const std::string& numbers,
                             std::span<const Tree* const> trees) {
  size_t terms = 1;
  for (const Tree* tree : trees) {
    for (const LinearLeaf& leaf : tree->linear) terms = std::max(terms, leaf.features.size());
  }
  Ensemble finder(inputs, std::vector<double>(trees.size()));
  std::vector<double> plain_values, constants, slopes;
  Integers columns;
  for (size_t index = 0; index < trees.size(); ++index) {
    const Tree& tree = *trees[index];
    finder.add_tree(tree, {index, index + 1},
                    [&](size_t leaf, size_t) { return constants.size() + leaf; });
    for (const Leaf& leaf : tree.leaves) plain_values.push_back(leaf.value);
    for (const LinearLeaf& leaf : tree.linear) {
      constants.push_back(leaf.constant);
      slopes.insert(slopes.end(), leaf.slopes.begin(), leaf.slopes.end());
      for (const uint32_t feature : leaf.features) columns.push_back(inputs.columns[feature]);
      slopes.resize(constants.size() * terms);
      columns.resize(constants.size() * terms, -1);
    }
  }
  const std::string leaves = graph.add_cast(finder.write(graph), kInt64);  // (rows, trees)
  const auto by_leaf = [&](const std::string& table) {
    return graph.add_node("Gather", {table, leaves});
  };
  const std::vector shape{constants.size(), terms};
  const std::string picked =
      graph.add_node("Flatten", {by_leaf(graph.add_constant(columns, shape))});
  const std::string values = graph.add_node(
      "Reshape", {graph.add_node("GatherElements", {numbers, picked}, {{"axis", int64_t{1}}}),
                  graph.add_constant(Integers{0, std::ssize(trees), static_cast<int64_t>(terms)})});
  const std::string products =
      graph.add_node("Mul", {values, by_leaf(graph.add_doubles(slopes, shape))});
  const std::string lines = graph.add_node("Add", {graph.add_reduction("ReduceSum", products, 2),
                                                   by_leaf(graph.add_doubles(constants))});
  const std::string is_finite =
      graph.add_node("Less", {graph.add_node("Abs", {lines}), graph.add_doubles({HUGE_VAL})});
  return graph.add_reduction(
      "ReduceSum",
      graph.add_node("Where", {is_finite, lines, by_leaf(graph.add_doubles(plain_values))}), 1);
}

// Returns `scores` plus what the forest's linear trees add.
std::string plus_linear_trees(OnnxGraph& graph, const TreeInputs& inputs, const Forest& forest,
                              const std::string& scores) {
  constexpr size_t kTreesAtOnce = 32;  // limits the memory that a row needs
  const std::string numbers = graph.add_node(
      "Pad", {graph.add_cast(inputs.matrix, kDouble), graph.add_constant(Integers{0, 0, 0, 1})});
  Texts sums;
  for (size_t output = 0; output < forest.base.size(); ++output) {
    std::vector<const Tree*> trees;
    for (const Tree& tree : forest.trees) {
      if (tree.output == output && !tree.linear.empty()) trees.push_back(&tree);
    }
    std::string sum = graph.add_cast(
        graph.add_node("Gather", {scores, graph.add_integer(static_cast<int64_t>(output))},
                       {{"axis", int64_t{1}}}),
        kDouble);
    for (size_t first = 0; first < trees.size(); first += kTreesAtOnce) {
      const auto some =
          std::span(trees).subspan(first, std::min(kTreesAtOnce, trees.size() - first));
      sum = graph.add_node("Add", {sum, add_linear_trees(graph, inputs, numbers, some)});
    }
    sums.push_back(graph.add_node("Unsqueeze", {sum, graph.add_constant(Integers{1})}));
  }
  return graph.add_cast(graph.add_joined(sums), kFloat);
}

}  // namespace

float score_as_float(double score) {
  if (std::isinf(as_float(score))) fail("ONNX cannot represent the score {} as a float", score);
  return static_cast<float>(score);
}

OnnxScores add_onnx_trees(OnnxGraph& graph, const ModelParts& model, OnnxForm form) {
  const Forest& forest = model.forest;
  const std::vector<Field> fields = model.schema.tree_features();
  const std::vector<uint32_t> split_on = UsedFeatures(forest, fields.size()).features;
  std::set<uint32_t> read(split_on.begin(), split_on.end());
  for (const BlendNet& net : model.blend_nets) {
    for (const NetInput& input : net.inputs) read.insert(input.feature);
  }
  if (read.empty()) read = {0};  // the ensemble needs something from which to count the rows
  const std::vector<uint32_t> used(read.begin(), read.end());
  OnnxFeatures features(graph, model.schema, form,
                        splits_within_floats(model, fields) || nets_need_doubles(model.blend_nets),
                        used);
  auto [matrix, columns] = features.side_by_side(used);
  const TreeInputs inputs{fields, std::move(matrix), features.are_doubles(), std::move(columns)};
  Ensemble ensemble(inputs, forest.base);
  for (std::span<const Tree> rest = forest.trees; !rest.empty();) {
    // The trees of a round of vector leaves become one.
    const size_t count = trees_of_one_shape(rest).size();
    const size_t first = rest.front().output;
    if (rest.front().linear.empty()) {
      ensemble.add_tree(rest.front(), {first, first + count}, [&](size_t leaf, size_t output) {
        return rest[output - first].leaves[leaf].value;
      });
    }
    rest = rest.subspan(count);
  }
  std::string scores = ensemble.write(graph);
  if (has_linear_trees(forest)) scores = plus_linear_trees(graph, inputs, forest, scores);
  for (const BlendNet& net : model.blend_nets)
    scores = plus_blend_net(graph, net, inputs.matrix, inputs.columns, scores);
  return {scores, {model.scores()}};
}

}  // namespace gradfold
