#include "store/interchange.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {

Tree copy_tree(int32_t root, const std::function<std::variant<Node, Leaf>(int32_t)>& describe) {
  Tree tree;
  std::set<int32_t> visited;
  const auto add = [&](int32_t id) {
    if (!visited.insert(id).second) fail("a tree reaches one of its nodes twice");
    std::variant<Node, Leaf> part = describe(id);
    if (const Leaf* leaf = std::get_if<Leaf>(&part)) {
      tree.leaves.push_back(*leaf);
      return ~static_cast<int32_t>(tree.leaves.size() - 1);
    }
    tree.nodes.push_back(std::get<Node>(std::move(part)));
    return static_cast<int32_t>(tree.nodes.size() - 1);
  };
  add(root);
  for (size_t index = 0; index < tree.nodes.size(); ++index) {  // NOLINT: the list grows
    const int32_t left = add(tree.nodes[index].left);
    const int32_t right = add(tree.nodes[index].right);
    tree.nodes[index].left = left;
    tree.nodes[index].right = right;
  }
  return tree;
}

std::vector<Field> imported_features(const std::vector<std::string>& names, size_t count,
                                     std::string_view default_prefix) {
  constexpr size_t kMostFeatures = 10'000'000;
  if (count == 0 || count > kMostFeatures || (!names.empty() && names.size() != count)) {
    fail("it claims {} features and names {}", count, names.size());
  }
  bool named = false;
  for (size_t index = 0; index < names.size(); ++index) {
    named = named || names[index] != fmt::format("{}{}", default_prefix, index);
    if (find_invalid_utf8(names[index]) != std::string::npos)
      fail("the name of feature {} is not UTF-8", index);
  }
  std::vector<Field> features(count);
  for (size_t index = 0; index < count; ++index)
    features[index].name = named ? names[index] : std::to_string(index);
  return features;
}

Field imported_target(size_t classes) {
  Field target{"target"};
  for (size_t label = 0; label < classes; ++label) target.labels.push_back(std::to_string(label));
  return target;
}

void label_by_codes(ModelParts& model, size_t feature) {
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
      code =
          static_cast<uint32_t>(std::lower_bound(codes.begin(), codes.end(), code) - codes.begin());
    }
  }
}

std::optional<std::vector<uint32_t>> labels_as_codes(const Field& feature) {
  constexpr int64_t kLargestCode = 100'000;  // LightGBM stores a bit for every code below it
  std::vector<uint32_t> codes;
  for (const std::string& label : feature.labels) {
    const int64_t code = parse_integer(label).value_or(-1);
    if (code < 0 || code > kLargestCode || std::to_string(code) != label) return std::nullopt;
    codes.push_back(static_cast<uint32_t>(code));
  }
  return codes;
}

}  // namespace gradfold
