#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "core/text.h"
#include "interchange/export_inputs.h"
#include "interchange/foreign.h"
#include "interchange/lightgbm_objective.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

// Lines of key=value, where a value is a list that is filled an item at a time.
class Lines {
 public:
  explicit Lines(std::string_view keys) : keys_(split(keys, ' ')) {}

  template <class T>
  void add(const std::string& key, const T& item) {
    std::string& list = lists_[key];
    fmt::format_to(std::back_inserter(list), "{}{}", list.empty() ? "" : " ", item);
  }

  std::string text() const {
    std::string text;
    for (const std::string& key : keys_)
      text += fmt::format("{}={}\n", key, lists_.contains(key) ? lists_.at(key) : "");
    return text;
  }

 private:
  std::vector<std::string> keys_;
  std::map<std::string, std::string> lists_;
};

// LightGBM predicts by position, so replacing the characters that it forbids changes no result.
std::vector<std::string> allowed_names(const Schema& schema) {
  std::vector<std::string> names;
  for (size_t column = 0; column < schema.sparse_width; ++column)
    names.push_back(fmt::format("Column_{}", column));
  if (schema.sparse_width > 0) return names;
  std::set<std::string> taken;
  for (std::string name : schema.feature_names()) {
    if (name == std::to_string(names.size()) || name.empty())
      name = fmt::format("Column_{}", names.size());
    for (char& c : name) {
      if (static_cast<unsigned char>(c) <= ' ' ||
          std::string_view("\",:[]{}").find(c) != std::string_view::npos)
        c = '_';
    }
    while (!taken.insert(name).second) name += '_';
    names.push_back(name);
  }
  return names;
}

// How LightGBM is to read a feature.
class Input {
 public:
  Input(const Schema& schema, size_t feature)
      : column(input_column(schema, feature)),
        field_(schema.features[feature]),
        codes_(input_codes(field_)),
        markers_(field_.missing_numbers()) {}

  // An ordered feature's codes need not be in its order, so its splits list them too.
  bool lists_codes() const {
    return field_.is_categorical() || (field_.ordered && field_.foreign.library == Library::kNone);
  }

  // LightGBM's bits mean: 0, categorical; 1, missing goes left; 2, zero is missing; 3, only NaN is.
  int decision_type(const Node& node) const {
    if (lists_codes()) return 9;
    check_threshold(node.threshold);
    bool zero_is_missing = false;
    for (const auto [low, high] : markers_) {
      const bool is_zero = low >= -kLightgbmZero && high <= kLightgbmZero;
      zero_is_missing = zero_is_missing || is_zero;
      if (is_zero || std::isnan(low) ||
          (node.missing_left ? high <= node.threshold : low > node.threshold))
        continue;
      fail(
          "LightGBM's format cannot take {} in {} as missing; export to onnx, or pass --na NaN and "
          "replace it with NaN where the export is used",
          low == high ? format_number(low) : fmt::to_string(as_float(low)), quote(field_.name));
    }
    return (zero_is_missing ? 4 : 8) + (node.missing_left ? 2 : 0);
  }

  // A linear leaf multiplies the number that LightGBM is given, which must be the one that we use.
  void check_linear_use() const {
    if (lists_codes()) {
      fail("LightGBM's format cannot use the categories of {} in a linear leaf; export to onnx",
           quote(field_.name));
    }
    if (std::ranges::all_of(markers_, [](Interval marker) { return std::isnan(marker.low); }))
      return;
    fail(
        "LightGBM's format cannot take a number in {} as missing in a linear leaf; export to onnx, "
        "or pass --na NaN and replace it with NaN where the export is used",
        quote(field_.name));
  }

  // LightGBM sends missing and unlisted categories right. So where ours go left, the set becomes
  // its complement and the caller swaps the children.
  std::vector<uint32_t> left_bitset(const Node& node) const {
    if (unknown_goes_left(node, field_) != node.missing_left) {
      fail("LightGBM's format cannot send missing and unseen values of {} different ways",
           quote(field_.name));
    }
    std::vector<uint32_t> words(1);
    for (uint32_t label = 0; label < codes_.size(); ++label) {
      const bool goes_left = field_.ordered ? label <= node.threshold
                                            : std::ranges::binary_search(node.categories, label);
      const auto code = static_cast<size_t>(codes_[label]);
      if (goes_left == node.missing_left || codes_[label] == kNoCode ||
          (field_.foreign.missing && field_.foreign.missing->holds(static_cast<double>(code))))
        continue;
      words.resize(std::max(words.size(), code / 32 + 1));
      words[code / 32] |= 1U << code % 32;
    }
    return words;
  }

  // Returns the feature's entry in feature_infos.
  std::string info() const {
    if (!lists_codes())
      return field_.ordered ? fmt::format("[0:{}]", std::ssize(codes_) - 1) : "[-inf:inf]";
    std::string text = "-1";
    for (const int64_t code : codes_) text += code == kNoCode ? "" : fmt::format(":{}", code);
    return text;
  }

  // Returns the feature's list in pandas_categorical, where each label's position is its code.
  nlohmann::json pandas_labels() const {
    const bool are_values = !field_.labels_are_text && spell_values(field_.labels);
    const auto item = [&](const std::string& label) {
      return are_values ? nlohmann::json::parse(label) : nlohmann::json(label);
    };
    nlohmann::json list = nlohmann::json::array();
    if (takes_labels_as_codes(field_)) {
      for (int64_t code = 0, last = codes_.empty() ? kNoCode : std::ranges::max(codes_);
           code <= last; ++code)
        list.push_back(item(std::to_string(code)));
      return list;
    }
    // The labels must be distinct and of one kind, so a forgotten one's place goes to a text or a
    // number that is no label. To pandas, a boolean equals 0 or 1.
    std::set<nlohmann::json> taken;
    for (const std::string& label : field_.labels) {
      if (label.empty()) continue;
      const nlohmann::json value = item(label);
      taken.insert(value.is_boolean() ? nlohmann::json(value.get<bool>() ? 1 : 0) : value);
    }
    const auto filler = [&](size_t label) {
      for (size_t number = label;; number += codes_.size()) {
        nlohmann::json value = are_values ? nlohmann::json(number)
                                          : nlohmann::json(fmt::format("(unused {})", number));
        if (!taken.contains(value)) return value;
      }
    };
    for (size_t label = 0; label < codes_.size(); ++label) {
      list[static_cast<size_t>(codes_[label])] =
          !field_.labels[label].empty()         ? item(field_.labels[label])
          : field_.foreign.empty_label == label ? nlohmann::json("")
                                                : filler(label);
    }
    return list;
  }

  size_t column;

 private:
  // The thresholds on either side of the float 0 are allowed, since they separate zero from all
  // other values just as LightGBM's own do.
  void check_threshold(double threshold) const {
    if (threshold == 0 || std::fabs(threshold) >= kLightgbmZero ||
        threshold == last_rounding_to(0) || threshold == last_rounding_below(0))
      return;
    fail(
        "LightGBM reads values within 1e-35 of zero as zero, but the model splits {} at {}; export "
        "to onnx, or train on a larger scale",
        quote(field_.name), threshold);
  }

  const Field& field_;
  std::vector<int64_t> codes_;
  std::vector<Interval> markers_;
};

// LightGBM's explanations weigh leaves by their rows. An XGBoost model has hessians alone.
void count_rows_by_hessian(Tree& tree) {
  if (tree.nodes.empty()) return;
  const Leaf all = node_totals(tree).front();
  const auto is_within_total = [&](const Leaf& leaf) {
    return leaf.hessian >= 0 && leaf.hessian <= all.hessian;
  };
  if (all.rows > 0 || !std::isnormal(all.hessian) ||
      !std::ranges::all_of(tree.leaves, is_within_total))
    return;
  for (Leaf& leaf : tree.leaves) leaf.rows = std::llround(leaf.hessian / all.hessian * 0x1p30);
}

// LightGBM reads all values near zero as zero, and writes any split among them in one of two ways.
double lightgbm_threshold(double threshold) {
  if (threshold > kLightgbmZero || threshold < std::nextafter(-kLightgbmZero, -1)) return threshold;
  return threshold >= 0 ? kLightgbmZero : -kLightgbmZero;
}

std::string linear_lines(const Tree& tree, const std::vector<Input>& inputs) {
  if (tree.linear.empty()) return "is_linear=0\n";
  Lines lines("is_linear leaf_const num_features leaf_features leaf_coeff");
  lines.add("is_linear", 1);
  for (const LinearLeaf& leaf : tree.linear) {
    lines.add("leaf_const", leaf.constant);
    lines.add("num_features", leaf.features.size());
    for (const uint32_t feature : leaf.features) {
      inputs[feature].check_linear_use();
      lines.add("leaf_features", inputs[feature].column);
    }
    for (const double slope : leaf.slopes) lines.add("leaf_coeff", slope);
  }
  return lines.text();
}

std::string tree_block(Tree tree, const std::vector<Input>& inputs) {
  Lines lines(
      "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
      "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count");
  for (Node& node : tree.nodes) {
    if (inputs[node.feature].lists_codes() && node.missing_left) std::swap(node.left, node.right);
  }
  count_rows_by_hessian(tree);
  const auto add_sums = [&](const std::string& kind, const std::vector<Leaf>& list) {
    for (const Leaf& sums : list) {
      lines.add(kind + "_value", sums.value);
      lines.add(kind + "_weight", sums.hessian);
      lines.add(kind + "_count", std::min<int64_t>(sums.rows, INT32_MAX));
    }
  };
  add_sums("leaf", tree.leaves);
  add_sums("internal", node_totals(tree));

  Lines sets("cat_boundaries cat_threshold");
  sets.add("cat_boundaries", 0);
  size_t set_count = 0;
  size_t word_count = 0;
  for (const Node& node : tree.nodes) {
    const Input& input = inputs[node.feature];
    lines.add("split_feature", input.column);
    lines.add("split_gain", node.gain);
    lines.add("left_child", node.left);
    lines.add("right_child", node.right);
    lines.add("decision_type", input.decision_type(node));
    lines.add("threshold", input.lists_codes() ? static_cast<double>(set_count++)
                                               : lightgbm_threshold(node.threshold));
    if (!input.lists_codes()) continue;
    for (const uint32_t word : input.left_bitset(node)) {
      sets.add("cat_threshold", word);
      ++word_count;
    }
    sets.add("cat_boundaries", word_count);
  }
  lines.add("num_leaves", tree.leaves.size());
  lines.add("num_cat", set_count);
  return lines.text() + (set_count > 0 ? sets.text() : "") + linear_lines(tree, inputs) +
         "shrinkage=1\n\n\n";
}

// LightGBM needs whole rounds of one tree for each output, and the starting score in the first.
std::vector<std::string> tree_blocks(const ModelParts& model, double leaf_factor,
                                     const std::vector<Input>& inputs) {
  const Tree empty{.leaves = {Leaf{}}};
  std::vector<std::vector<const Tree*>> by_output(model.forest.base.size());
  size_t rounds = std::ranges::count(model.forest.base, 0) == std::ssize(by_output) ? 0 : 1;
  for (const Tree& tree : model.forest.trees) {
    by_output[tree.output].push_back(&tree);
    rounds = std::max(rounds, by_output[tree.output].size());
  }
  std::vector<std::string> blocks;
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t output = 0; output < by_output.size(); ++output) {
      Tree tree = round < by_output[output].size() ? *by_output[output][round] : empty;
      shift_leaves(tree, round == 0 ? model.forest.base[output] : 0);
      scale_leaves(tree, leaf_factor);
      blocks.push_back(
          fmt::format("Tree={}\n{}", blocks.size(), tree_block(std::move(tree), inputs)));
    }
  }
  return blocks;
}

}  // namespace

std::string export_lightgbm(const ModelParts& model) {
  const std::vector<Field>& features = model.schema.features;
  if (!model.schema.derived.empty() || !model.blend_nets.empty()) {
    fail(
        "LightGBM's format cannot carry {}; export to onnx, or train with effort fast (--effort "
        "fast) or with n_estimators set",
        model.schema.derived.empty()
            ? "the nets in this model's blend"
            : "what this model derives from " +
                  quote(features[model.schema.derived.front().source].name));
  }
  const LightgbmObjective objective = lightgbm_objective_of(model);
  Lines header(fmt::format(
      "version num_class num_tree_per_iteration label_index max_feature_idx {} feature_names "
      "feature_infos tree_sizes",
      objective.line.empty() ? "" : "objective"));
  header.add("version", "v4");
  header.add("num_class", model.forest.base.size());
  header.add("num_tree_per_iteration", model.forest.base.size());
  header.add("label_index", 0);
  header.add("max_feature_idx", input_width(model.schema) - 1);
  header.add("objective", objective.line);
  header.add("feature_names", join(allowed_names(model.schema), " "));

  std::vector<Input> inputs;
  std::vector<std::string> infos(input_width(model.schema), "none");
  nlohmann::json lists = nlohmann::json::array();
  bool takes_frame_codes = false;
  for (size_t index = 0; index < features.size(); ++index) {
    const Input& input = inputs.emplace_back(model.schema, index);
    infos[input.column] = input.info();
    if (features[index].has_own_labels()) lists.push_back(input.pandas_labels());
    takes_frame_codes = takes_frame_codes || features[index].foreign.takes_frame_codes;
  }
  if (takes_frame_codes && lists.empty()) lists = nullptr;
  header.add("feature_infos", join(infos, " "));
  const std::vector<std::string> blocks = tree_blocks(model, objective.leaf_factor, inputs);
  for (const std::string& block : blocks) header.add("tree_sizes", block.size());
  return fmt::format("tree\n{}{}\n{}end of trees\n\npandas_categorical:{}\n",
                     objective.averages ? "average_output\n" : "", header.text(), join(blocks, ""),
                     lists.dump(-1, ' ', true));
}

}  // namespace gradfold
