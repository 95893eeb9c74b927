#include "model/file/forest_tensors.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace gradfold {
namespace {

// Calls visit(tensor name, stored type, list, member, is_shared) for each field of a node or leaf.
// A tree that repeats the one before it, as under vector leaves, does not store those that are
// shared.
template <class Visit>
void for_each_field(const Visit& visit) {
  visit("nodes.feature", uint32_t{}, &Tree::nodes, &Node::feature, true);
  visit("nodes.threshold", double{}, &Tree::nodes, &Node::threshold, true);
  visit("nodes.missing_left", uint8_t{}, &Tree::nodes, &Node::missing_left, true);
  visit("nodes.left", int32_t{}, &Tree::nodes, &Node::left, true);
  visit("nodes.right", int32_t{}, &Tree::nodes, &Node::right, true);
  visit("nodes.gain", double{}, &Tree::nodes, &Node::gain, true);
  visit("leaves.value", double{}, &Tree::leaves, &Leaf::value, false);
  visit("leaves.hessian", double{}, &Tree::leaves, &Leaf::hessian, false);
  visit("leaves.rows", int64_t{}, &Tree::leaves, &Leaf::rows, true);
}

// 1 for each tree that is a later output than the one before it, and has all its shared fields.
std::vector<uint8_t> find_repeats(const std::vector<Tree>& trees) {
  std::vector<uint8_t> repeats(trees.size());
  for (size_t index = 1; index < trees.size(); ++index) {
    const Tree& tree = trees[index];
    const Tree& before = trees[index - 1];
    bool is_same = !tree.nodes.empty() && tree.output > before.output;
    for_each_field([&](const char*, auto, auto list, auto member, bool is_shared) {
      is_same = is_same &&
                (!is_shared || std::ranges::equal(tree.*list, before.*list, {}, member, member));
    });
    repeats[index] = is_same ? 1 : 0;
  }
  return repeats;
}

template <class T>
std::vector<T> get_sized(const TensorFile& file, const std::string& name, size_t size) {
  std::vector<T> values = file.get<T>(name);
  if (values.size() != size) fail("its tensor {} has {} values, not {}", name, values.size(), size);
  return values;
}

size_t total(const std::vector<uint32_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), size_t{0});
}

void put_leaf_numbers(TensorFile& file, const Forest& forest, const std::string& name) {
  if (std::ranges::all_of(forest.trees, [](const Tree& tree) { return tree.leaf_numbers.empty(); }))
    return;
  std::vector<int32_t> numbers;
  for (const Tree& tree : forest.trees) {
    for (int32_t leaf = 0; leaf < std::ssize(tree.leaves); ++leaf)
      numbers.push_back(tree.leaf_numbers.empty() ? leaf : tree.leaf_numbers[leaf]);
  }
  file.put(name, numbers);
}

void put_linear_leaves(TensorFile& file, const Forest& forest, const std::string& prefix) {
  std::vector<uint8_t> is_linear;
  std::vector<double> constants;
  std::vector<uint32_t> counts;
  std::vector<uint32_t> features;
  std::vector<double> slopes;
  for (const Tree& tree : forest.trees) {
    is_linear.push_back(tree.linear.empty() ? 0 : 1);
    for (const LinearLeaf& leaf : tree.linear) {
      constants.push_back(leaf.constant);
      counts.push_back(static_cast<uint32_t>(leaf.features.size()));
      features.insert(features.end(), leaf.features.begin(), leaf.features.end());
      slopes.insert(slopes.end(), leaf.slopes.begin(), leaf.slopes.end());
    }
  }
  file.put(prefix + "trees.linear", is_linear);
  file.put(prefix + "linear.constant", constants);
  file.put(prefix + "linear.feature_count", counts);
  file.put(prefix + "linear.features", features);
  file.put(prefix + "linear.slopes", slopes);
}

void get_linear_leaves(const TensorFile& file, const std::string& prefix, Forest& forest) {
  const auto is_linear = get_sized<uint8_t>(file, prefix + "trees.linear", forest.trees.size());
  std::vector<LinearLeaf*> leaves;
  for (size_t index = 0; index < is_linear.size(); ++index) {
    Tree& tree = forest.trees[index];
    if (is_linear[index] != 0) tree.linear.resize(tree.leaves.size());
    for (LinearLeaf& leaf : tree.linear) leaves.push_back(&leaf);
  }
  const auto constants = get_sized<double>(file, prefix + "linear.constant", leaves.size());
  const auto counts = get_sized<uint32_t>(file, prefix + "linear.feature_count", leaves.size());
  const auto features = get_sized<uint32_t>(file, prefix + "linear.features", total(counts));
  const auto slopes = get_sized<double>(file, prefix + "linear.slopes", features.size());
  for (size_t index = 0, first = 0; index < leaves.size(); first += counts[index++]) {
    const size_t end = first + counts[index];
    *leaves[index] = {constants[index],
                      {features.data() + first, features.data() + end},
                      {slopes.data() + first, slopes.data() + end}};
  }
}

}  // namespace

void put_forest(TensorFile& file, const Forest& forest, const std::string& prefix, bool narrow) {
  const auto put = [&](const char* name, const auto& values) {
    narrow ? file.put_narrow(prefix + name, values) : file.put(prefix + name, values);
  };
  std::vector<uint32_t> outputs;
  std::vector<uint32_t> node_counts;
  std::vector<uint32_t> category_counts;
  std::vector<uint32_t> categories;
  for (const Tree& tree : forest.trees) {
    outputs.push_back(tree.output);
    node_counts.push_back(static_cast<uint32_t>(tree.nodes.size()));
    for (const Node& node : tree.nodes) {
      category_counts.push_back(static_cast<uint32_t>(node.categories.size()));
      categories.insert(categories.end(), node.categories.begin(), node.categories.end());
    }
  }
  file.put(prefix + "base", forest.base);
  file.put(prefix + "trees.output", outputs);
  file.put(prefix + "trees.node_count", node_counts);
  put("nodes.category_count", category_counts);
  put("categories", categories);
  put_leaf_numbers(file, forest, prefix + "leaves.number");
  if (has_linear_trees(forest)) put_linear_leaves(file, forest, prefix);
  const std::vector<uint8_t> repeats = find_repeats(forest.trees);
  if (std::ranges::count(repeats, 1) > 0) file.put(prefix + "trees.repeats", repeats);
  for_each_field(
      [&]<class Stored>(const char* name, Stored, auto list, auto member, bool is_shared) {
        std::vector<Stored> values;
        for (size_t index = 0; index < repeats.size(); ++index) {
          if (is_shared && repeats[index] != 0) continue;
          for (const auto& item : forest.trees[index].*list) values.push_back(item.*member);
        }
        put(name, values);
      });
}

Forest get_forest(const TensorFile& file, const std::string& prefix) {
  const auto node_counts = file.get<uint32_t>(prefix + "trees.node_count");
  const auto outputs = get_sized<uint32_t>(file, prefix + "trees.output", node_counts.size());
  const auto category_counts =
      get_sized<uint32_t>(file, prefix + "nodes.category_count", total(node_counts));
  const auto categories = get_sized<uint32_t>(file, prefix + "categories", total(category_counts));

  Forest forest{file.get<double>(prefix + "base"), {}};
  auto next_count = category_counts.begin();
  auto next_category = categories.begin();
  for (size_t index = 0; index < node_counts.size(); ++index) {
    Tree& tree = forest.trees.emplace_back();
    tree.output = outputs[index];
    tree.nodes.resize(node_counts[index]);
    tree.leaves.resize(tree.nodes.size() + 1);
    for (Node& node : tree.nodes) {
      node.categories.assign(next_category, next_category + *next_count);
      next_category += *next_count++;
    }
  }
  std::vector<uint8_t> repeats(node_counts.size());
  if (file.has(prefix + "trees.repeats"))
    repeats = get_sized<uint8_t>(file, prefix + "trees.repeats", repeats.size());
  for (size_t index = 0; index < repeats.size(); ++index) {
    if (repeats[index] != 0 && (index == 0 || node_counts[index] != node_counts[index - 1]))
      fail("its tree {} cannot repeat the one before it", index);
  }
  for_each_field(
      [&]<class Stored>(const char* name, Stored, auto list, auto member, bool is_shared) {
        const auto is_stored = [&](size_t index) { return !is_shared || repeats[index] == 0; };
        size_t size = 0;
        for (size_t index = 0; index < repeats.size(); ++index)
          size += is_stored(index) ? (forest.trees[index].*list).size() : 0;
        const std::vector<Stored> values = get_sized<Stored>(file, prefix + name, size);
        auto next = values.begin();
        for (size_t index = 0; index < repeats.size(); ++index) {
          auto& items = forest.trees[index].*list;
          if (!is_stored(index)) next -= std::ssize(items);
          for (auto& item : items) item.*member = *next++;
        }
      });
  if (file.has(prefix + "trees.linear")) get_linear_leaves(file, prefix, forest);
  if (!file.has(prefix + "leaves.number")) return forest;
  const auto numbers =
      get_sized<int32_t>(file, prefix + "leaves.number", total(node_counts) + node_counts.size());
  auto next_number = numbers.begin();
  for (Tree& tree : forest.trees) {
    tree.leaf_numbers.assign(next_number, next_number + std::ssize(tree.leaves));
    next_number += std::ssize(tree.leaves);
  }
  return forest;
}

}  // namespace gradfold
