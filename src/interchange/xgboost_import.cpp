#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "core/portable_math.h"
#include "core/text.h"
#include "core/unicode.h"
#include "interchange/foreign.h"
#include "interchange/interchange.h"
#include "interchange/ubjson.h"
#include "model/file/json.h"
#include "trees/forest/explain.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

using Json = nlohmann::json;
using Version = std::array<int64_t, 3>;

// XGBoost writes NaN and Infinity as bare words, which JSON does not allow.
Json parse_loosely(std::string_view text) {
  std::string strict;
  strict.reserve(text.size());
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (!in_string && rest.starts_with("NaN")) {
      strict += "null";
      at += 2;
    } else if (!in_string && rest.starts_with("Infinity")) {
      strict += "1e300";
      at += 7;
    } else if (in_string && rest.front() == '\\') {
      strict += rest.substr(0, 2);
      ++at;
    } else {
      in_string = in_string != (rest.front() == '"');
      strict += rest.front();
    }
  }
  return parse_json(strict);
}

float float_at(const Json& array, size_t index) {
  const Json& value = array.at(index);
  return value.is_null() ? NAN : as_float(value.get<double>());
}

int64_t whole_at(const Json& array, size_t index) {
  const Json& value = array.at(index);
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number_integer() || value > INT32_MAX || value < INT32_MIN)
    fail("it has {} in place of an index", quote(value.dump()));
  return value.get<int64_t>();
}

size_t count_in(const Json& parameters, const char* key) {
  const int64_t count = parse_integer(parameters.value(key, "0")).value_or(-1);
  if (count < 0 || count > INT32_MAX) fail("its {} is not a count", key);
  return count;
}

// Each entry of `known` is a link, and the names of its objectives between spaces.
Link::Kind imported_link(const std::string& name,
                         std::initializer_list<std::pair<Link::Kind, std::string_view>> known) {
  for (const auto& [link, names] : known) {
    if (std::ranges::count(split(names, ' '), name) > 0) return link;
  }
  fail("its objective {} cannot be represented", quote(name));
}

void read_objective(const Json& learner, Version version, ModelParts& model) {
  using enum Link::Kind;
  const Json& parameters = learner.at("learner_model_param");
  const size_t outputs =
      std::max({size_t{1}, count_in(parameters, "num_class"), count_in(parameters, "num_target")});
  const auto name = learner.at("objective").at("name").get<std::string>();
  Link::Kind link = imported_link(
      name, {{kIdentity, "reg:squarederror reg:linear reg:squaredlogerror reg:absoluteerror"},
             {kIdentity, "reg:pseudohubererror reg:quantileerror reg:expectileerror"},
             {kIdentity, "binary:logitraw rank:ndcg rank:map rank:pairwise"},
             {kExp, "count:poisson reg:gamma reg:tweedie survival:cox survival:aft"},
             {kSigmoid, "reg:logistic"},
             {kBinary, "binary:logistic"},
             {kSoftmax, "multi:softprob multi:softmax"}});
  if (outputs > 1 && (name == "reg:quantileerror" || name == "reg:expectileerror")) {
    fail("its objective {} with several levels cannot be represented", name);
  }
  if (outputs > kMostImportedOutputs) fail("it claims {} outputs", outputs);
  if (link == kBinary && outputs > 1) link = kSigmoid;
  model.link.kind = link;
  model.foreign_objective = name;
  model.schema.target = imported_target(link == kBinary ? 2 : link == kSoftmax ? outputs : 0);

  auto listed = parameters.at("base_score").get<std::string>();
  std::erase_if(listed, [](char c) { return c == '[' || c == ']'; });
  const bool is_probability = link == kBinary || link == kSigmoid ||
                              (name == "binary:logitraw" && version < Version{1, 3, 1});
  for (const std::string& word : split(listed, ',')) {
    double base = as_float(parse_number(word).value_or(NAN));
    if (is_probability) {
      base = std::clamp<double>(base, 1e-6F, 1 - 1e-6F);
      base /= 1 - base;
    }
    if (is_probability || link == kExp)
      base = base > 0 && std::isfinite(base) ? portable_log(base) : NAN;
    model.forest.base.push_back(base);
  }
  if (model.forest.base.size() == 1) model.forest.base.resize(outputs, model.forest.base.front());
  if (model.forest.base.size() != outputs)
    fail("its base_score does not fit its {}", count_of(outputs, "output"));
}

std::map<int64_t, std::vector<uint32_t>> read_category_sets(const Json& tree) {
  std::map<int64_t, std::vector<uint32_t>> sets;
  for (size_t index = 0;
       tree.contains("categories_nodes") && index < tree["categories_nodes"].size(); ++index) {
    std::vector<uint32_t>& codes = sets[whole_at(tree["categories_nodes"], index)];
    const int64_t first = whole_at(tree.at("categories_segments"), index);
    for (int64_t i = 0; i < whole_at(tree.at("categories_sizes"), index); ++i) {
      codes.push_back(static_cast<uint32_t>(whole_at(tree.at("categories"), first + i)));
    }
    std::sort(codes.begin(), codes.end());
  }
  return sets;
}

// Before XGBoost 3.2, a tree with vector leaves has neither hessians nor gains.
float statistic_at(const Json& tree, const char* key, size_t node) {
  return tree.contains(key) ? float_at(tree[key], node) : 0;
}

// The leaves are left without values.
Tree read_splits(const Json& tree, const std::vector<Field>& features) {
  const auto sets = read_category_sets(tree);
  return copy_tree(0, [&](int32_t id) -> std::variant<Node, Leaf> {
    const auto whole = [&](const char* key) {
      return static_cast<int32_t>(whole_at(tree.at(key), id));
    };
    if (whole("left_children") == -1) return Leaf{.hessian = statistic_at(tree, "sum_hessian", id)};
    Node node{.feature = static_cast<uint32_t>(whole("split_indices")),
              .missing_left = whole("default_left") != 0,
              .left = whole("left_children"),
              .right = whole("right_children"),
              .gain = statistic_at(tree, "loss_changes", id)};
    const bool categorical = tree.contains("split_type") && whole("split_type") == 1;
    if (node.feature >= features.size() || categorical != features[node.feature].is_categorical()) {
      fail("a split on feature {} does not fit its feature_types", node.feature);
    }
    if (!categorical) {
      // XGBoost rounds a value to a float, and sends it left if that is below the condition.
      node.threshold = last_rounding_below(float_at(tree.at("split_conditions"), id));
      return node;
    }
    // XGBoost sends the listed categories right.
    if (sets.contains(id)) node.categories = sets.at(id);
    std::swap(node.left, node.right);
    node.missing_left = !node.missing_left;
    return node;
  });
}

// Vector leaves hold `width` values each: from XGBoost 3.2 in a list of their own, and before that
// among the nodes' weights.
float leaf_value(const Json& tree, size_t node, size_t width, size_t output) {
  if (width == 1) return float_at(tree.at("split_conditions"), node);
  if (!tree.contains("leaf_weights"))
    return float_at(tree.at("base_weights"), node * width + output);
  const size_t row = whole_at(tree.at("right_children"), node);
  return float_at(tree["leaf_weights"], row * width + output);
}

// A tree with vector leaves becomes a tree for each output.
void add_trees(const Json& source, int64_t output, double weight, ModelParts& model) {
  const size_t width = std::max<size_t>(count_in(source.at("tree_param"), "size_leaf_vector"), 1);
  if (width > 1 && width != model.scores())
    fail("a tree has {} values in a leaf, for {}", width, count_of(model.scores(), "output"));
  const Tree splits = read_splits(source, model.schema.features);
  for (size_t index = 0; index < width; ++index) {
    Tree& tree = model.forest.trees.emplace_back(splits);
    tree.output = static_cast<uint32_t>(width > 1 ? index : output);
    for (size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
      const size_t node = splits.leaf_numbers.empty() ? leaf : splits.leaf_numbers[leaf];
      tree.leaves[leaf].value = leaf_value(source, node, width, index) * weight;
    }
    if (index > 0) tree.leaf_numbers.assign(tree.leaves.size(), kLeafOfEarlierTree);
  }
}

// Returns a feature's labels in code order, or null if they may have been cut. Before XGBoost 3.4
// the offsets of a pandas column count characters, while its text is bytes.
Json read_labels(const Json& encoding, Version version) {
  const Json& values = encoding.at("values");
  if (!encoding.contains("offsets")) return values;
  const Json& offsets = encoding["offsets"];
  Json labels = Json::array();
  for (size_t index = 0; index + 1 < offsets.size(); ++index) {
    std::string label;
    for (int64_t at = whole_at(offsets, index); at < whole_at(offsets, index + 1); ++at) {
      label += static_cast<char>(whole_at(values, at));
    }
    if (!is_ascii(label) && version < Version{3, 4, 0}) return nullptr;
    if (!is_utf8(label)) fail("a category's label is not UTF-8");
    labels.push_back(label);
  }
  return labels;
}

void attach_encodings(const Json& forest, Version version, ModelParts& model) {
  const Json encodings = forest.value("cats", Json::object()).value("enc", Json::array());
  for (size_t index = 0; index < model.schema.features.size(); ++index) {
    Field& feature = model.schema.features[index];
    if (!feature.is_categorical()) continue;
    const Json labels =
        index < encodings.size() ? read_labels(encodings[index], version) : Json::array();
    if (!labels.empty()) {
      give_labels(feature, labels);
      continue;
    }
    feature.foreign.unseen_is_missing = false;
    feature.foreign.takes_frame_codes = !labels.is_null();
    label_by_codes(model, index);
  }
}

// Returns what XGBoost's scikit-learn wrapper stored, or null. Before 2.0 that is every parameter.
Json read_wrapper(const Json& learner) {
  const Json attributes = learner.value("attributes", Json::object());
  if (!attributes.contains("scikit_learn")) return nullptr;
  Json wrapper = parse_loosely(attributes["scikit_learn"].get<std::string>());
  if (attributes.contains("best_iteration"))
    wrapper["best_iteration"] = count_in(attributes, "best_iteration");
  return wrapper;
}

Json setting_of(const Json& wrapper, const char* key) {
  return wrapper.contains(key) ? wrapper[key] : Json();
}

// The wrapper predicts with the rounds up to its best one.
size_t trees_in_use(const Json& wrapper, const Json& forest, size_t outputs) {
  const size_t trees = forest.at("trees").size();
  const Json best = setting_of(wrapper, "best_iteration");
  if (best.is_null()) return trees;
  const size_t rounds = std::min(as_count(best), trees) + 1;
  if (forest.contains("iteration_indptr")) return whole_at(forest["iteration_indptr"], rounds);
  size_t parallel = count_in(forest.at("gbtree_model_param"), "num_parallel_tree");
  if (const Json given = setting_of(wrapper, "num_parallel_tree");
      parallel == 0 && !given.is_null())
    parallel = as_count(given);
  return std::min(trees, rounds * outputs * std::max<size_t>(std::min(parallel, trees), 1));
}

void take_missing_value(const Json& wrapper, std::vector<Field>& features) {
  const Json given = setting_of(wrapper, "missing");
  if (given.is_null()) return;
  const float value = as_float(given.get<double>());
  if (std::isinf(value)) fail("its missing value is infinite, which cannot be represented");
  const Interval missing{std::nextafter(last_rounding_below(value), HUGE_VAL),
                         last_rounding_to(value)};
  for (Field& feature : features) feature.foreign.missing = missing;
}

void take_classes(const Json& wrapper, Field& target) {
  const Json classes = setting_of(wrapper, "classes_");
  if (!classes.is_array() || classes.empty() || classes.size() != target.labels.size()) return;
  std::transform(classes.begin(), classes.end(), target.labels.begin(), label_text);
  if (classes.front().is_string()) target.type = FieldType::kCategory;
  if (classes.front().is_boolean()) target.type = FieldType::kBoolean;
}

}  // namespace

ModelParts import_xgboost(std::string_view bytes) {
  const Json root = is_ubjson(bytes) ? parse_ubjson(bytes) : parse_loosely(bytes);
  if (!root.contains("learner"))
    fail("it is JSON, but not a model written by XGBoost's save_model");
  const Json& learner = root["learner"];
  const Json& booster = learner.at("gradient_booster");
  const auto kind = booster.at("name").get<std::string>();
  if (kind != "gbtree" && kind != "dart")
    fail("its booster {} has no trees, and cannot be represented", quote(kind));
  const Json& forest = (kind == "dart" ? booster.at("gbtree") : booster).at("model");
  const Json weights = (kind == "dart" ? booster : forest).value("weight_drop", Json::array());

  ModelParts model;
  model.schema.float_edges = true;
  const Json& numbers = root.at("version");
  const Version version{whole_at(numbers, 0), whole_at(numbers, 1), whole_at(numbers, 2)};
  const Json wrapper = read_wrapper(learner);
  read_objective(learner, version, model);
  take_classes(wrapper, model.schema.target);
  std::vector<Field>& features = model.schema.features;
  features = imported_features(learner.value("feature_names", std::vector<std::string>()),
                               count_in(learner.at("learner_model_param"), "num_feature"),
                               Library::kXgboost);
  take_missing_value(wrapper, features);
  const auto types = learner.value("feature_types", std::vector<std::string>());
  for (size_t index = 0; index < std::min(types.size(), features.size()); ++index) {
    if (types[index] == "c") features[index].type = FieldType::kCategory;
  }
  const size_t count = trees_in_use(wrapper, forest, model.scores());
  for (size_t index = 0; index < count; ++index) {
    const double weight = index < weights.size() ? float_at(weights, index) : 1;
    add_trees(forest.at("trees").at(index), whole_at(forest.at("tree_info"), index), weight, model);
  }
  attach_encodings(forest, version, model);
  check_forest(model.forest, features);
  forget_unused_labels(model.schema, model.forest);
  return model;
}

}  // namespace gradfold
