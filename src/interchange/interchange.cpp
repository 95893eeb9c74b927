#include "interchange/interchange.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/label_matcher.h"

namespace gradfold {
namespace {

// Sorts the leaves by their numbers, and drops the numbers if they then equal the positions.
void sort_leaves(Tree& tree) {
  std::vector<int32_t> sorted = tree.leaf_numbers;
  std::ranges::sort(sorted);
  std::vector<Leaf> leaves = tree.leaves;
  for (Node& node : tree.nodes) {
    for (int32_t* child : {&node.left, &node.right}) {
      if (*child >= 0) continue;
      const auto place =
          std::ranges::lower_bound(sorted, tree.leaf_numbers[~*child]) - sorted.begin();
      leaves[place] = tree.leaves[~*child];
      *child = ~static_cast<int32_t>(place);
    }
  }
  tree.leaves = std::move(leaves);
  if (sorted.back() == std::ssize(sorted) - 1) sorted.clear();
  tree.leaf_numbers = std::move(sorted);
}

}  // namespace

Tree copy_tree(int32_t root, const std::function<std::variant<Node, Leaf>(int32_t)>& describe) {
  Tree tree;
  std::set<int32_t> visited;
  // For each id that is yet to be copied, its parent's position and its side. Taking the least id
  // first keeps the source's order of nodes.
  std::map<int32_t, std::pair<size_t, int32_t Node::*>> pending;
  const auto reach = [&](int32_t id, size_t parent, int32_t Node::*side) {
    if (!visited.insert(id).second) fail("a tree reaches one of its nodes twice");
    pending[id] = {parent, side};
  };
  reach(root, 0, nullptr);
  while (!pending.empty()) {
    const auto [id, place] = *pending.begin();
    pending.erase(pending.begin());
    std::variant<Node, Leaf> part = describe(id);
    const Leaf* leaf = std::get_if<Leaf>(&part);
    if (const auto [parent, side] = place; side != nullptr) {
      tree.nodes[parent].*side = leaf != nullptr ? ~static_cast<int32_t>(tree.leaves.size())
                                                 : static_cast<int32_t>(tree.nodes.size());
    }
    if (leaf != nullptr) {
      tree.leaves.push_back(*leaf);
      tree.leaf_numbers.push_back(id < 0 ? ~id : id);
      continue;
    }
    const Node& node = tree.nodes.emplace_back(std::get<Node>(std::move(part)));
    for (const auto side : {&Node::left, &Node::right})
      reach(node.*side, tree.nodes.size() - 1, side);
  }
  sort_leaves(tree);
  return tree;
}

std::vector<Field> imported_features(const std::vector<std::string>& names, size_t count,
                                     Library library) {
  const std::string_view default_prefix = library == Library::kLightgbm ? "Column_" : "f";
  constexpr size_t kMostFeatures = 10'000'000;
  if (count == 0 || count > kMostFeatures || (!names.empty() && names.size() != count)) {
    fail("it claims {} features and names {}", count, names.size());
  }
  bool named = false;
  for (size_t index = 0; index < names.size(); ++index) {
    named = named || names[index] != fmt::format("{}{}", default_prefix, index);
    if (!is_utf8(names[index])) fail("the name of feature {} is not UTF-8", index);
  }
  std::vector<Field> features(count);
  for (size_t index = 0; index < count; ++index) {
    features[index].name = named ? names[index] : std::to_string(index);
    features[index].foreign.library = library;
  }
  return features;
}

Field imported_target(size_t classes) {
  Field target{"target"};
  for (size_t label = 0; label < classes; ++label) target.labels.push_back(std::to_string(label));
  return target;
}

void label_by_codes(ModelParts& model, size_t feature) {
  model.schema.features[feature].foreign.labels_are_codes = true;
  std::vector<Node*> nodes;
  std::set<uint32_t> used;
  for (Tree& tree : model.forest.trees) {
    for (Node& node : tree.nodes) {
      if (node.feature != feature) continue;
      nodes.push_back(&node);
      used.insert(node.categories.begin(), node.categories.end());
    }
  }
  const std::vector<uint32_t> codes(used.begin(), used.end());
  for (const uint32_t code : codes)
    model.schema.features[feature].labels.push_back(std::to_string(code));
  for (Node* node : nodes) {
    for (uint32_t& code : node->categories) {
      code = static_cast<uint32_t>(std::ranges::lower_bound(codes, code) - codes.begin());
    }
  }
}

std::string label_text(const nlohmann::json& label) {
  if (label.is_string()) return label.get<std::string>();
  return label.is_number_float() ? format_number(label.get<double>()) : label.dump();
}

void give_labels(Field& feature, const nlohmann::json& list) {
  feature.labels_are_text =
      std::all_of(list.begin(), list.end(), [](const auto& label) { return label.is_string(); });
  feature.foreign.numbers_are_codes = true;
  for (const nlohmann::json& label : list) {
    const std::string& text = feature.labels.emplace_back(label_text(label));
    if (text.empty())
      feature.foreign.empty_label = static_cast<uint32_t>(feature.labels.size() - 1);
    if (!std::isnan(label_value(text))) feature.foreign.numbers_are_codes = false;
  }
}

}  // namespace gradfold
