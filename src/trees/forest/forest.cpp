#include "trees/forest/forest.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.h"

namespace gradfold {
namespace {

bool is_valid(const Node& node, const std::vector<Field>& features) {
  if (node.feature >= features.size() || std::isnan(node.threshold)) return false;
  const std::vector<uint32_t>& codes = node.categories;
  return codes.empty() ||
         (codes.back() < code_count(features[node.feature]) &&
          std::adjacent_find(codes.begin(), codes.end(), std::greater_equal<>()) == codes.end());
}

bool is_valid(const LinearLeaf& leaf, const std::vector<Field>& features) {
  const auto is_numeric = [&](uint32_t feature) {
    return feature < features.size() && !features[feature].is_categorical();
  };
  return std::isfinite(leaf.constant) && leaf.features.size() == leaf.slopes.size() &&
         std::ranges::all_of(leaf.features, is_numeric) &&
         std::ranges::all_of(leaf.slopes, [](double slope) { return std::isfinite(slope); });
}

// With one more leaf than nodes, children that are distinct and later than their parents make a
// single tree.
bool is_connected(const Tree& tree) {
  const auto nodes = static_cast<int64_t>(tree.nodes.size());
  if (tree.leaves.size() != tree.nodes.size() + 1) return false;
  std::vector<bool> reached(2 * tree.nodes.size() + 1);
  for (int64_t parent = 0; parent < nodes; ++parent) {
    for (const int64_t child : {tree.nodes[parent].left, tree.nodes[parent].right}) {
      if (child >= 0 ? child <= parent || child >= nodes : ~child > nodes) return false;
      const int64_t slot = child >= 0 ? child : nodes + ~child;
      if (reached[slot]) return false;
      reached[slot] = true;
    }
  }
  return true;
}

}  // namespace

void scale_leaves(Tree& tree, double factor) {
  for (Leaf& leaf : tree.leaves) leaf.value *= factor;
  for (LinearLeaf& leaf : tree.linear) {
    leaf.constant *= factor;
    for (double& slope : leaf.slopes) slope *= factor;
  }
}

void shift_leaves(Tree& tree, double amount) {
  for (Leaf& leaf : tree.leaves) leaf.value += amount;
  for (LinearLeaf& leaf : tree.linear) leaf.constant += amount;
}

std::span<const Tree> trees_of_one_shape(std::span<const Tree> trees) {
  const auto splits_alike = [](const Node& a, const Node& b) {
    return a.feature == b.feature && a.threshold == b.threshold && a.categories == b.categories &&
           a.missing_left == b.missing_left && a.left == b.left && a.right == b.right;
  };
  const auto last = std::ranges::adjacent_find(trees, [&](const Tree& tree, const Tree& next) {
    return next.output != tree.output + 1 || !tree.linear.empty() || !next.linear.empty() ||
           !std::ranges::equal(tree.nodes, next.nodes, splits_alike);
  });
  return trees.first(std::min<size_t>(last - trees.begin() + 1, trees.size()));
}

void shorten_numbers(Forest& forest) {
  const auto shorten = [](double& number) {
    int exponent = 0;
    const auto fraction = static_cast<float>(std::frexp(number, &exponent));
    number = std::ldexp(double{fraction}, exponent);
  };
  for (Tree& tree : forest.trees) {
    for (Node& node : tree.nodes) shorten(node.gain);
    for (Leaf& leaf : tree.leaves) {
      shorten(leaf.value);
      shorten(leaf.hessian);
    }
  }
}

bool has_linear_trees(const Forest& forest) {
  return std::ranges::any_of(forest.trees, [](const Tree& tree) { return !tree.linear.empty(); });
}

void check_forest(const Forest& forest, const std::vector<Field>& features) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (forest.base.empty() || !std::all_of(forest.base.begin(), forest.base.end(), finite)) {
    fail("the starting scores are absent or not finite");
  }
  for (size_t index = 0; index < forest.trees.size(); ++index) {
    const Tree& tree = forest.trees[index];
    if (tree.output >= forest.base.size())
      fail("tree {} adds to a score that does not exist", index);
    if (!is_connected(tree)) fail("the nodes of tree {} do not form a tree", index);
    for (const Node& node : tree.nodes) {
      if (!is_valid(node, features))
        fail("tree {} has a split that does not fit the features", index);
    }
    for (const Leaf& leaf : tree.leaves) {
      if (!finite(leaf.value)) fail("tree {} has a leaf value that is not finite", index);
    }
    if (!tree.linear.empty() && tree.linear.size() != tree.leaves.size())
      fail("tree {} is linear in only some of its leaves", index);
    for (const LinearLeaf& leaf : tree.linear) {
      if (!is_valid(leaf, features))
        fail("tree {} has a linear leaf that is not finite or does not fit the features", index);
    }
  }
}

std::vector<Leaf> node_totals(const Tree& tree) {
  std::vector<Leaf> totals(tree.nodes.size());
  const auto of = [&](int32_t child) { return child >= 0 ? totals[child] : tree.leaves[~child]; };
  for (size_t index = totals.size(); index-- > 0;) {
    const Leaf left = of(tree.nodes[index].left);
    const Leaf right = of(tree.nodes[index].right);
    const double hessian = left.hessian + right.hessian;
    const double fraction = hessian > 0 ? left.hessian / hessian : 0.5;
    totals[index] = {fraction * left.value + (1 - fraction) * right.value, hessian,
                     left.rows + right.rows};
  }
  return totals;
}

UsedFeatures::UsedFeatures(const Forest& forest, size_t count) : places(count) {
  for (const Tree& tree : forest.trees) {
    for (const Node& node : tree.nodes) places[node.feature] = 1;
    for (const LinearLeaf& leaf : tree.linear) {
      for (const uint32_t feature : leaf.features) places[feature] = 1;
    }
  }
  for (uint32_t feature = 0; feature < count; ++feature) {
    if (places[feature] == 0) continue;
    places[feature] = static_cast<uint32_t>(features.size());
    features.push_back(feature);
  }
}

void UsedFeatures::read(const std::vector<FieldReader>& readers, const RowSet& rows, Range slice,
                        double* out, size_t stride) const {
  for (size_t place = 0; place < features.size(); ++place)
    readers[features[place]].read(rows, slice.begin, {out + place * stride, slice.size()});
}

}  // namespace gradfold
