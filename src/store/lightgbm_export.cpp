#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "core/option_specs.h"
#include "core/text.h"
#include "store/foreign.h"
#include "store/interchange.h"

namespace gradfold {
namespace {

// For each feature, LightGBM's code for each of its labels.
using Codes = std::vector<std::vector<uint32_t>>;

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

std::string objective_of(const ModelParts& model) {
  const size_t outputs = model.forest.base.size();
  const bool classes = !model.schema.target.labels.empty();
  if (outputs > 1 && !classes)
    fail("LightGBM's format cannot represent a regression with several outputs");
  const std::string objective = get_text(model.options, "objective");
  switch (model.link.kind) {
    case Link::Kind::kExp:
      return objective == "gamma" || objective == "tweedie" ? objective : "poisson";
    case Link::Kind::kSigmoid:
      return classes ? fmt::format("multiclassova num_class:{} sigmoid:1", outputs)
                     : "cross_entropy";
    case Link::Kind::kBinary:
      return "binary sigmoid:1";
    case Link::Kind::kSoftmax:
      return fmt::format("multiclass num_class:{}", outputs);
    case Link::Kind::kIdentity:
    case Link::Kind::kSorted:
      break;
  }
  return objective == "lambdarank" ? objective : "regression";
}

// LightGBM predicts by position, so replacing the characters that it forbids changes no result.
std::vector<std::string> allowed_names(const Schema& schema) {
  std::vector<std::string> names;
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

// LightGBM sends missing and unlisted categories right. So where ours go left, the set becomes its
// complement and the caller swaps the children.
std::vector<uint32_t> left_bitset(const Node& node, const Field& feature,
                                  const std::vector<uint32_t>& codes) {
  if (node.missing_left && !feature.foreign.unseen_is_missing) {
    fail("LightGBM's format cannot send missing and unseen values of {} different ways",
         quote(feature.name));
  }
  std::vector<uint32_t> words(1);
  for (uint32_t label = 0; label < codes.size(); ++label) {
    if (std::binary_search(node.categories.begin(), node.categories.end(), label) ==
        node.missing_left)
      continue;
    words.resize(std::max<size_t>(words.size(), codes[label] / 32 + 1));
    words[codes[label] / 32] |= 1U << codes[label] % 32;
  }
  return words;
}

std::string tree_block(Tree tree, double base, const ModelParts& model, const Codes& codes) {
  Lines lines(
      "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
      "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count");
  for (Leaf& leaf : tree.leaves) leaf.value = (leaf.value + base) * model.link.scale;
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
    const Field& feature = model.schema.features[node.feature];
    const bool swapped = feature.is_categorical() && node.missing_left;
    lines.add("split_feature", node.feature);
    lines.add("split_gain", node.gain);
    lines.add("left_child", swapped ? node.right : node.left);
    lines.add("right_child", swapped ? node.left : node.right);
    // Bit 0: categorical. Bit 1: missing goes left. Bit 3: NaN is what is missing.
    lines.add("decision_type", feature.is_categorical() ? 9 : node.missing_left ? 10 : 8);
    lines.add("threshold",
              feature.is_categorical() ? static_cast<double>(set_count++) : node.threshold);
    if (!feature.is_categorical()) continue;
    for (const uint32_t word : left_bitset(node, feature, codes[node.feature])) {
      sets.add("cat_threshold", word);
      ++word_count;
    }
    sets.add("cat_boundaries", word_count);
  }
  lines.add("num_leaves", tree.leaves.size());
  lines.add("num_cat", set_count);
  return lines.text() + (set_count > 0 ? sets.text() : "") + "is_linear=0\nshrinkage=1\n\n\n";
}

// Rounds of one tree for each output, with the starting score folded into the first.
std::vector<std::string> tree_blocks(const ModelParts& model, const Codes& codes) {
  const Tree empty{.leaves = {Leaf{}}};
  std::vector<std::vector<const Tree*>> by_output(model.forest.base.size());
  size_t rounds = 1;
  for (const Tree& tree : model.forest.trees) {
    by_output[tree.output].push_back(&tree);
    rounds = std::max(rounds, by_output[tree.output].size());
  }
  std::vector<std::string> blocks;
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t output = 0; output < by_output.size(); ++output) {
      const Tree& tree = round < by_output[output].size() ? *by_output[output][round] : empty;
      blocks.push_back(
          fmt::format("Tree={}\n{}", blocks.size(),
                      tree_block(tree, round == 0 ? model.forest.base[output] : 0, model, codes)));
    }
  }
  return blocks;
}

// The list in which a frame's label has its code as its position.
nlohmann::json pandas_labels(const Field& feature) {
  if (const auto own = labels_as_codes(feature)) {
    std::vector<uint32_t> all(own->empty() ? 0 : *std::max_element(own->begin(), own->end()) + 1);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  nlohmann::json typed = nlohmann::json::array();
  for (const std::string& label : feature.labels) {
    const nlohmann::json value = nlohmann::json::parse(label, nullptr, false);
    if (!(value.is_number() || value.is_boolean()) || value.dump() != label) return feature.labels;
    typed.push_back(value);
  }
  return typed;
}

}  // namespace

std::string export_lightgbm(const ModelParts& model) {
  const std::vector<Field>& features = model.schema.features;
  Lines header(
      "version num_class num_tree_per_iteration label_index max_feature_idx objective "
      "feature_names feature_infos tree_sizes");
  header.add("version", "v4");
  header.add("num_class", model.forest.base.size());
  header.add("num_tree_per_iteration", model.forest.base.size());
  header.add("label_index", 0);
  header.add("max_feature_idx", features.size() - 1);
  header.add("objective", objective_of(model));
  header.add("feature_names", join(allowed_names(model.schema), " "));

  Codes codes(features.size());
  nlohmann::json lists = nlohmann::json::array();
  for (size_t index = 0; index < features.size(); ++index) {
    const Field& feature = features[index];
    std::vector<uint32_t> positions(feature.labels.size());
    std::iota(positions.begin(), positions.end(), 0);
    codes[index] = labels_as_codes(feature).value_or(positions);
    std::string info = feature.is_categorical() ? "-1" : "[-inf:inf]";
    for (const uint32_t code : codes[index]) info += fmt::format(":{}", code);
    header.add("feature_infos", info);
    if (feature.is_categorical()) lists.push_back(pandas_labels(feature));
  }
  const std::vector<std::string> blocks = tree_blocks(model, codes);
  for (const std::string& block : blocks) header.add("tree_sizes", block.size());
  return fmt::format("tree\n{}\n{}end of trees\n\npandas_categorical:{}\n", header.text(),
                     join(blocks, ""), lists.dump(-1, ' ', true));
}

}  // namespace gradfold
