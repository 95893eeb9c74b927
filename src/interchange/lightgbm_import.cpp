#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/foreign.h"
#include "interchange/interchange.h"
#include "interchange/lightgbm_objective.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

// The key=value lines of the header or of one tree.
class Block {
 public:
  explicit Block(std::string name) : name_(std::move(name)) {}

  void add(std::string_view line) {
    const size_t equals = std::min(line.find('='), line.size());
    values_[line.substr(0, equals)] = line.substr(std::min(equals + 1, line.size()));
  }

  bool has(std::string_view key) const { return values_.contains(key); }
  std::vector<std::string> words(std::string_view key) const {
    return has(key) ? split(values_.at(key), ' ') : std::vector<std::string>();
  }

  std::vector<double> numbers(std::string_view key, size_t count) const {
    std::vector<double> numbers;
    for (const std::string& word : words(key)) {
      const std::optional<double> number = parse_number(word);
      if (!number) fail("{} of {} holds {}, which is not a number", key, name_, quote(word));
      numbers.push_back(*number);
    }
    if (numbers.size() != count)
      fail("{} of {} has {} values, not {}", key, name_, numbers.size(), count);
    return numbers;
  }

  std::vector<double> numbers_or_zeros(std::string_view key, size_t count) const {
    return words(key).empty() ? std::vector<double>(count) : numbers(key, count);
  }

  int64_t whole(std::string_view key, double number, int64_t low, int64_t high) const {
    if (!(number >= static_cast<double>(low) && number <= static_cast<double>(high)) ||
        number != std::floor(number)) {
      fail("{} of {} holds {}, which is not a whole number from {} to {}", key, name_, number, low,
           high);
    }
    return static_cast<int64_t>(number);
  }

  std::vector<int64_t> wholes(std::string_view key, size_t count, int64_t low, int64_t high) const {
    std::vector<int64_t> wholes;
    for (const double number : numbers(key, count)) wholes.push_back(whole(key, number, low, high));
    return wholes;
  }

  int64_t count(std::string_view key, int64_t low) const {
    return wholes(key, 1, low, INT32_MAX).front();
  }

 private:
  std::string name_;
  std::map<std::string_view, std::string_view> values_;
};

struct TextModel {
  Block header{"the header"};
  std::vector<Block> trees;
  std::string_view pandas_categorical;
  std::string_view categorical_feature;
};

TextModel cut_into_blocks(std::string_view text) {
  TextModel model;
  bool ended = false;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto after = [&](std::string_view start, std::string_view& rest) {
      if (line.starts_with(start)) rest = line.substr(start.size());
    };
    ended = ended || line == "end of trees";
    if (ended) {
      after("pandas_categorical:", model.pandas_categorical);
      after("[categorical_feature: ", model.categorical_feature);
    } else if (line.starts_with("Tree=")) {
      model.trees.emplace_back(fmt::format("tree {}", model.trees.size()));
    } else {
      (model.trees.empty() ? model.header : model.trees.back()).add(line);
    }
  }
  if (!ended) fail("it is cut short: the line 'end of trees' is absent");
  return model;
}

std::vector<uint32_t> members(std::span<const int64_t> words) {
  std::vector<uint32_t> codes;
  for (uint32_t code = 0; code < 32 * words.size(); ++code) {
    if ((words[code / 32] >> code % 32 & 1) != 0) codes.push_back(code);
  }
  return codes;
}

// How a feature's splits treat zero. LightGBM has a rule for each split, and we one for a feature.
struct ZeroUse {
  bool is_declared_missing = false;
  bool must_be_missing = false;
  bool must_be_a_value = false;
};

// `kind` says what is missing: 0 for nothing, with NaN read as zero; 1 for zero and NaN; 2 for NaN.
void set_threshold(Node& node, double threshold, int64_t kind, bool missing_left, ZeroUse& zero) {
  const bool is_zero = std::fabs(threshold) <= kLightgbmZero;
  const bool zero_left = threshold >= 0;
  node.threshold = !is_zero    ? threshold
                   : zero_left ? kLightgbmZero
                               : std::nextafter(-kLightgbmZero, -1);
  node.missing_left = kind == 0 ? zero_left : missing_left;
  if (kind == 1) zero.is_declared_missing = true;
  if (kind == 1 && zero_left != missing_left) zero.must_be_missing = true;
  if (kind == 2 && zero_left != missing_left) zero.must_be_a_value = true;
}

std::vector<LinearLeaf> read_linear_leaves(const Block& block, size_t leaves,
                                           const std::vector<Field>& features,
                                           std::vector<ZeroUse>& zeros) {
  const std::vector<double> constants = block.numbers("leaf_const", leaves);
  const auto counts = block.wholes("num_features", leaves, 0, std::ssize(features));
  const size_t terms = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  const auto columns = block.wholes("leaf_features", terms, 0, std::ssize(features) - 1);
  const std::vector<double> slopes = block.numbers("leaf_coeff", terms);
  std::vector<LinearLeaf> linear(leaves);
  for (size_t leaf = 0, term = 0; leaf < leaves; ++leaf) {
    linear[leaf].constant = constants[leaf];
    for (const size_t end = term + counts[leaf]; term < end; ++term) {
      linear[leaf].features.push_back(static_cast<uint32_t>(columns[term]));
      linear[leaf].slopes.push_back(slopes[term]);
      zeros[columns[term]].must_be_a_value = true;
    }
  }
  return linear;
}

Tree read_tree(const Block& block, const std::vector<Field>& features,
               std::vector<ZeroUse>& zeros) {
  const int64_t leaves = block.count("num_leaves", 1);
  const int64_t nodes = leaves - 1;
  const std::vector<double> values = block.numbers("leaf_value", leaves);
  const std::vector<double> hessians = block.numbers_or_zeros("leaf_weight", leaves);
  const std::vector<double> rows = block.numbers_or_zeros("leaf_count", leaves);
  const std::vector<double> thresholds = block.numbers("threshold", nodes);
  const std::vector<double> gains = block.numbers_or_zeros("split_gain", nodes);
  const std::vector<double> decisions = block.numbers_or_zeros("decision_type", nodes);
  const auto columns = block.wholes("split_feature", nodes, 0, std::ssize(features) - 1);
  const auto lefts = block.wholes("left_child", nodes, -leaves, nodes - 1);
  const auto rights = block.wholes("right_child", nodes, -leaves, nodes - 1);
  const int64_t sets = block.count("num_cat", 0);
  const auto bounds = block.wholes("cat_boundaries", sets > 0 ? sets + 1 : 0, 0, INT32_MAX / 32);
  const auto words = block.wholes("cat_threshold", sets > 0 ? bounds.back() : 0, 0, UINT32_MAX);
  if (!std::is_sorted(bounds.begin(), bounds.end())) fail("a tree's cat_boundaries do not ascend");

  Tree tree = copy_tree(nodes > 0 ? 0 : ~0, [&](int32_t id) -> std::variant<Node, Leaf> {
    if (id < 0)
      return Leaf{values[~id], hessians[~id], block.whole("leaf_count", rows[~id], 0, INT32_MAX)};
    Node node{.feature = static_cast<uint32_t>(columns[id]),
              .left = static_cast<int32_t>(lefts[id]),
              .right = static_cast<int32_t>(rights[id]),
              .gain = gains[id]};
    const int64_t decision = block.whole("decision_type", decisions[id], 0, 11);
    const Field& feature = features[node.feature];
    if (((decision & 1) != 0) != feature.is_categorical()) {
      fail("a split on {} does not fit its entry in feature_infos", quote(feature.name));
    }
    if (feature.is_categorical()) {
      const int64_t set = block.whole("threshold", thresholds[id], 0, sets - 1);
      node.categories =
          members(std::span(words).subspan(bounds[set], bounds[set + 1] - bounds[set]));
      return node;
    }
    set_threshold(node, thresholds[id], decision >> 2, (decision & 2) != 0, zeros[node.feature]);
    return node;
  });
  if (std::ssize(tree.leaves) != leaves) fail("a tree has nodes that its root does not reach");
  if (block.has("is_linear") && block.count("is_linear", 0) != 0)
    tree.linear = read_linear_leaves(block, tree.leaves.size(), features, zeros);
  return tree;
}

void settle_zero(Field& feature, ZeroUse zero) {
  if (zero.must_be_missing && zero.must_be_a_value) {
    fail(
        "only some of its trees treat zero in {} as missing (zero_as_missing), which cannot be "
        "represented",
        quote(feature.name));
  }
  if (zero.is_declared_missing && !zero.must_be_a_value)
    feature.foreign.missing = Interval{-kLightgbmZero, kLightgbmZero};
}

}  // namespace

ModelParts import_lightgbm(std::string_view bytes) {
  const TextModel text = cut_into_blocks(bytes);
  const Block& header = text.header;
  const size_t outputs = header.count(
      header.has("num_tree_per_iteration") ? "num_tree_per_iteration" : "num_class", 1);
  if (outputs > kMostImportedOutputs || text.trees.size() % outputs != 0) {
    fail("it has {} for {}", count_of(text.trees.size(), "tree"), count_of(outputs, "output"));
  }
  ModelParts model;
  read_lightgbm_objective(header.words("objective"), outputs, model);
  const size_t rounds = std::max<size_t>(text.trees.size() / outputs, 1);
  if (header.has("average_output")) model.link.scale /= static_cast<double>(rounds);

  const std::vector<std::string> infos = header.words("feature_infos");
  if (std::ssize(infos) != header.count("max_feature_idx", 0) + 1)
    fail("its feature_infos do not fit max_feature_idx");
  model.schema.features =
      imported_features(header.words("feature_names"), infos.size(), Library::kLightgbm);
  for (size_t index = 0; index < infos.size(); ++index) {
    if (infos[index] != "none" && infos[index].front() != '[')
      model.schema.features[index].type = FieldType::kCategory;
  }
  model.forest.base.resize(outputs);
  std::vector<ZeroUse> zeros(infos.size());
  for (size_t index = 0; index < text.trees.size(); ++index) {
    model.forest.trees.push_back(read_tree(text.trees[index], model.schema.features, zeros));
    model.forest.trees.back().output = static_cast<uint32_t>(index % outputs);
  }
  for (size_t index = 0; index < infos.size(); ++index)
    settle_zero(model.schema.features[index], zeros[index]);
  attach_lightgbm_labels(model, infos, text.pandas_categorical,
                         text.categorical_feature.substr(0, text.categorical_feature.find(']')));
  check_forest(model.forest, model.schema.features);
  forget_unused_labels(model.schema, model.forest);
  return model;
}

}  // namespace gradfold
