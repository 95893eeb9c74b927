#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/portable_math.h"
#include "core/text.h"
#include "store/foreign.h"
#include "store/interchange.h"
#include "store/json.h"

namespace gradfold {
namespace {

using Json = nlohmann::json;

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

float as_float(double number) {
  if (std::fabs(number) < 0x1.ffffffp127) return static_cast<float>(number);
  return std::isnan(number) ? NAN : number > 0 ? HUGE_VALF : -HUGE_VALF;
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

// XGBoost rounds x to float and goes left if that is below t. Returns the largest such double.
double last_left(float threshold) {
  if (!std::isfinite(threshold))
    return threshold > 0 ? std::numeric_limits<double>::max() : threshold;
  const double middle = (double{std::nextafter(threshold, -HUGE_VALF)} + threshold) / 2;
  return as_float(middle) < threshold ? middle : std::nextafter(middle, -HUGE_VAL);
}

void read_objective(const Json& learner, ModelParts& model) {
  using enum Link::Kind;
  static const std::map<std::string_view, Link::Kind> links{{"reg:squarederror", kIdentity},
                                                            {"reg:linear", kIdentity},
                                                            {"reg:squaredlogerror", kIdentity},
                                                            {"reg:absoluteerror", kIdentity},
                                                            {"reg:pseudohubererror", kIdentity},
                                                            {"reg:quantileerror", kIdentity},
                                                            {"reg:expectileerror", kIdentity},
                                                            {"binary:logitraw", kIdentity},
                                                            {"rank:ndcg", kIdentity},
                                                            {"rank:map", kIdentity},
                                                            {"rank:pairwise", kIdentity},
                                                            {"count:poisson", kExp},
                                                            {"reg:gamma", kExp},
                                                            {"reg:tweedie", kExp},
                                                            {"survival:cox", kExp},
                                                            {"survival:aft", kExp},
                                                            {"reg:logistic", kSigmoid},
                                                            {"binary:logistic", kBinary},
                                                            {"multi:softprob", kSoftmax},
                                                            {"multi:softmax", kSoftmax}};
  const Json& parameters = learner.at("learner_model_param");
  const size_t outputs =
      std::max({size_t{1}, count_in(parameters, "num_class"), count_in(parameters, "num_target")});
  const auto name = learner.at("objective").at("name").get<std::string>();
  if (!links.contains(name)) fail("its objective {} cannot be represented", quote(name));
  if (outputs > 1 && (name == "reg:quantileerror" || name == "reg:expectileerror")) {
    fail("its objective {} with several levels cannot be represented", name);
  }
  if (outputs > 1'000'000) fail("it claims {} outputs", outputs);
  const Link::Kind link = links.at(name) == kBinary && outputs > 1 ? kSigmoid : links.at(name);
  model.link.kind = link;
  model.schema.target = imported_target(link == kBinary ? 2 : link == kSoftmax ? outputs : 0);

  auto listed = parameters.at("base_score").get<std::string>();
  std::erase_if(listed, [](char c) { return c == '[' || c == ']'; });
  for (const std::string& word : split(listed, ',')) {
    double base = as_float(parse_number(word).value_or(NAN));
    if (link == kBinary || link == kSigmoid) {
      base = std::clamp<double>(base, 1e-6F, 1 - 1e-6F);
      base /= 1 - base;
    }
    if (link != kIdentity && link != kSoftmax)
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

Tree read_tree(const Json& tree, double weight, const std::vector<Field>& features) {
  if (count_in(tree.at("tree_param"), "size_leaf_vector") > 1) {
    fail("it has vector leaves (multi_strategy=multi_output_tree), which cannot be represented");
  }
  const auto sets = read_category_sets(tree);
  return copy_tree(0, [&](int32_t id) -> std::variant<Node, Leaf> {
    const auto whole = [&](const char* key) {
      return static_cast<int32_t>(whole_at(tree.at(key), id));
    };
    const float condition = float_at(tree.at("split_conditions"), id);
    if (whole("left_children") == -1)
      return Leaf{condition * weight, float_at(tree.at("sum_hessian"), id)};
    Node node{.feature = static_cast<uint32_t>(whole("split_indices")),
              .missing_left = whole("default_left") != 0,
              .left = whole("left_children"),
              .right = whole("right_children"),
              .gain = float_at(tree.at("loss_changes"), id)};
    const bool categorical = tree.contains("split_type") && whole("split_type") == 1;
    if (node.feature >= features.size() || categorical != features[node.feature].is_categorical()) {
      fail("a split on feature {} does not fit its feature_types", node.feature);
    }
    if (!categorical) {
      node.threshold = last_left(condition);
      return node;
    }
    // There, the listed categories go right.
    if (sets.contains(id)) node.categories = sets.at(id);
    std::swap(node.left, node.right);
    node.missing_left = !node.missing_left;
    return node;
  });
}

std::vector<std::string> read_labels(const Json& encoding) {
  const Json& values = encoding.at("values");
  std::vector<std::string> labels;
  if (!encoding.contains("offsets")) {
    for (const Json& value : values)
      labels.push_back(value.is_number_float() ? format_number(value.get<double>()) : value.dump());
    return labels;
  }
  const Json& offsets = encoding["offsets"];
  for (size_t index = 0; index + 1 < offsets.size(); ++index) {
    std::string& label = labels.emplace_back();
    for (int64_t at = whole_at(offsets, index); at < whole_at(offsets, index + 1); ++at) {
      label += static_cast<char>(whole_at(values, at));
    }
    if (find_invalid_utf8(label) != std::string::npos) {
      fail(
          "its category labels are not stored as whole UTF-8 text; train it on codes or ASCII "
          "labels");
    }
  }
  return labels;
}

// A model saved by the scikit-learn wrapper predicts with the rounds up to its best one.
size_t trees_in_use(const Json& learner, const Json& forest) {
  const Json attributes = learner.value("attributes", Json::object());
  if (!attributes.contains("scikit_learn") || !attributes.contains("best_iteration") ||
      !forest.contains("iteration_indptr")) {
    return forest.at("trees").size();
  }
  return whole_at(forest["iteration_indptr"], count_in(attributes, "best_iteration") + 1);
}

}  // namespace

ModelParts import_xgboost(std::string_view text) {
  const Json root = parse_loosely(text);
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
  read_objective(learner, model);
  std::vector<Field>& features = model.schema.features;
  features = imported_features(learner.value("feature_names", std::vector<std::string>()),
                               count_in(learner.at("learner_model_param"), "num_feature"), "f");
  const auto types = learner.value("feature_types", std::vector<std::string>());
  for (size_t index = 0; index < std::min(types.size(), features.size()); ++index) {
    if (types[index] == "c") features[index].type = FieldType::kCategory;
  }
  for (size_t index = 0, count = trees_in_use(learner, forest); index < count; ++index) {
    const double weight = index < weights.size() ? float_at(weights, index) : 1;
    model.forest.trees.push_back(read_tree(forest.at("trees").at(index), weight, features));
    model.forest.trees.back().output =
        static_cast<uint32_t>(whole_at(forest.at("tree_info"), index));
  }

  const Json encodings = forest.value("cats", Json::object()).value("enc", Json::array());
  for (size_t index = 0; index < features.size(); ++index) {
    if (!features[index].is_categorical()) continue;
    if (index < encodings.size()) features[index].labels = read_labels(encodings[index]);
    features[index].foreign.numbers_are_codes = !features[index].labels.empty();
    if (features[index].foreign.numbers_are_codes) continue;
    features[index].foreign.unseen_is_missing = false;
    label_by_codes(model, index);
  }
  return model;
}

}  // namespace gradfold
