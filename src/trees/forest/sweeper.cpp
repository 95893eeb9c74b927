#include "trees/forest/sweeper.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/parallel.h"
#include "trees/forest/walk_kernel.h"

namespace gradfold {
namespace {

using kernels::kSweepRows;

constexpr size_t kWindowEdges = 254;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// An unsigned byte as the signed byte of the same order.
int8_t to_signed(size_t byte) { return static_cast<int8_t>(byte ^ 0x80U); }

}  // namespace

struct Sweeper::Thresholds {
  bool used = false;
  std::vector<double> edges;  // ascending and distinct, without +infinity
  size_t first_window = 0;
};

bool Sweeper::can_sweep(const Forest& forest) {
  return std::all_of(forest.trees.begin(), forest.trees.end(), [](const Tree& tree) {
    return tree.leaves.size() <= kernels::kSweepMaxLeaves && tree.linear.empty();
  });
}

Sweeper::Sweeper(const Forest& forest, const std::vector<Field>& features,
                 const CategoryTables& tables)
    : tables_(tables), base_(forest.base), coded_index_(features.size()) {
  std::vector<Thresholds> thresholds(features.size());
  for (const Tree& tree : forest.trees) {
    for (const Node& node : tree.nodes) {
      thresholds[node.feature].used = true;
      if (node.threshold < kInfinity) thresholds[node.feature].edges.push_back(node.threshold);
    }
  }
  for (uint32_t feature = 0; feature < features.size(); ++feature) {
    auto& [used, edges, first_window] = thresholds[feature];
    if (!used) continue;
    if (features[feature].is_categorical()) {
      coded_index_[feature] = static_cast<uint32_t>(coded_.size());
      coded_.push_back({feature, static_cast<uint32_t>(code_count(features[feature]))});
      continue;
    }
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    first_window = windows_.size();
    for (size_t window = 0; window == 0 || window * kWindowEdges < edges.size(); ++window) {
      const Range part = slice_of(edges.size(), kWindowEdges, window);
      windows_.push_back(
          {feature, kernels::EdgeSearch(std::span(edges).subspan(part.begin, part.size()))});
    }
  }
  while (trees_.size() < forest.trees.size()) {
    const auto alike = trees_of_one_shape(std::span(forest.trees).subspan(trees_.size()));
    most_tables_ = std::max(most_tables_, tables.tables(trees_.size()).size());
    for (const Tree& tree : alike) {
      const bool repeats = &tree != alike.data();
      trees_.push_back({tree.output, repeats, {}, {}});
      add_subtree(tree, tree.root(), thresholds);
      if (repeats) trees_.back().nodes = std::vector<kernels::SweepNode>();
    }
  }
}

void Sweeper::add_subtree(const Tree& tree, int32_t child,
                          const std::vector<Thresholds>& thresholds) {
  SweepTree& swept = trees_.back();
  if (child < 0) return swept.leaf_values.push_back(tree.leaves[~child].value);

  const Node& node = tree.nodes[child];
  kernels::SweepNode test{.leaf = static_cast<uint8_t>(swept.leaf_values.size())};
  if (const auto category = tables_.test(trees_.size() - 1, child); category.bit != 0) {
    test.plane = static_cast<uint32_t>(2 * windows_.size() + category.table);
    test.mask = static_cast<int8_t>(category.bit);
  } else {
    const Thresholds& of = thresholds[node.feature];
    const size_t edge =
        std::lower_bound(of.edges.begin(), of.edges.end(), node.threshold) - of.edges.begin();
    const bool infinite = edge == of.edges.size();
    const size_t window = of.first_window + (infinite ? 0 : edge / kWindowEdges);
    const size_t edges_below = infinite ? kWindowEdges : edge % kWindowEdges;
    test.plane = static_cast<uint32_t>(2 * window + (node.missing_left ? 0 : 1));
    test.limit = to_signed(edges_below + (node.missing_left ? 1 : 0));
  }
  const size_t position = swept.nodes.size();
  swept.nodes.push_back(test);
  add_subtree(tree, node.left, thresholds);
  swept.nodes[position].right_leaf = static_cast<uint8_t>(swept.leaf_values.size());
  add_subtree(tree, node.right, thresholds);
}

void Sweeper::predict(size_t rows, const ReadFeature& read, Scratch& scratch,
                      double* scores) const {
  scratch.planes.reset((2 * windows_.size() + most_tables_) * kSweepRows);
  scratch.entries.reset(coded_.size() * kSweepRows);
  std::array<double, kSweepRows> values{};
  std::array<uint8_t, kSweepRows> ranks;
  int8_t* plane = scratch.planes.data();
  for (size_t window = 0; window < windows_.size(); ++window, plane += 2 * kSweepRows) {
    if (window == 0 || windows_[window].feature != windows_[window - 1].feature) {
      read(windows_[window].feature, {values.data(), rows});
    }
    windows_[window].search.rank(values, ranks.data());
    for (size_t row = 0; row < kSweepRows; ++row) {
      plane[row] = to_signed(ranks[row]);
      plane[kSweepRows + row] = to_signed(ranks[row] - 1U);
    }
  }
  uint32_t* entry = scratch.entries.data();
  for (const auto [feature, codes] : coded_) {
    read(feature, {values.data(), rows});
    for (const double value : values)
      *entry++ = static_cast<uint32_t>(category_entry(value, codes));
  }

  for (size_t output = 0; output < base_.size(); ++output) {
    std::fill_n(scores + output * kSweepRows, kSweepRows, base_[output]);
  }
  alignas(64) std::array<uint8_t, kSweepRows> leaves{};
  for (size_t index = 0; index < trees_.size(); ++index) {
    const SweepTree& tree = trees_[index];
    if (!tree.repeats_splits) {
      int8_t* __restrict looked_up = plane;
      for (const CategoryTables::Table& table : tables_.tables(index)) {
        const uint8_t* bytes = tables_.bytes().data() + table.offset;
        const uint32_t* entries = &scratch.entries[coded_index_[table.feature] * kSweepRows];
        for (size_t row = 0; row < kSweepRows; ++row)
          *looked_up++ = static_cast<int8_t>(bytes[entries[row]]);
      }
      kernels::sweep_tree(tree.nodes, scratch.planes.data(), leaves.data());
    }
    const double* __restrict leaf_values = tree.leaf_values.data();
    double* __restrict sums = scores + tree.output * kSweepRows;
    for (size_t row = 0; row < kSweepRows; ++row) sums[row] += leaf_values[leaves[row]];
  }
}

}  // namespace gradfold
