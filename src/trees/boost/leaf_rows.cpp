#include "trees/boost/leaf_rows.h"

#include <algorithm>
#include <array>
#include <map>

#include "trees/forest/walk_kernel.h"

namespace gradfold {

void LeafRows::Segment::evaluate(const Tree& tree, double* __restrict out) const {
  const LinearLeaf& linear = tree.linear[leaf];
  const size_t rows = size();
  std::fill_n(out, rows, linear.constant);
  for (size_t index = 0; index < linear.slopes.size(); ++index) {
    const double slope = linear.slopes[index];
    const double* own = column(index);
    for (size_t row = 0; row < rows; ++row) out[row] += slope * own[row];
  }
  const double plain = tree.leaves[leaf].value;
  for (size_t row = 0; row < rows; ++row) out[row] = finite_or(out[row], plain);
}

// Adds to zeros a tree whose leaves hold their own numbers.
void LeafRows::find_leaves(const Context& context, const BinnedView& view,
                           const BinnedTree& binned) {
  BinnedTree numbered;
  numbered.routings = binned.routings;
  for (const NodeValue& leaf : binned.leaves)
    numbered.leaves.push_back({leaf.node, static_cast<double>(numbered.leaves.size())});
  leaves_.reset(view.rows.size());
  std::ranges::fill(leaves_, 0);
  partition_.add_tree(context, view, numbered, leaves_.data());
}

void LeafRows::sort_by_leaf(const Tree& tree, Range rows, Slice& slice) {
  const auto leaf_at = [&](size_t position) { return static_cast<uint32_t>(leaves_[position]); };
  std::vector<size_t> counts(tree.linear.size());
  for (size_t position = rows.begin; position < rows.end; ++position) ++counts[leaf_at(position)];
  size_t all_values = 0;
  for (size_t leaf = 0; leaf < counts.size(); ++leaf)
    all_values += counts[leaf] * tree.linear[leaf].features.size();
  slice.values.reset(all_values);
  slice.segments.clear();
  std::vector<uint32_t*> next(counts.size());
  uint32_t* positions = &positions_[rows.begin];
  double* values = slice.values.data();
  for (size_t leaf = 0; leaf < counts.size(); ++leaf) {
    if (counts[leaf] == 0) continue;
    slice.segments.push_back({leaf, {positions, counts[leaf]}, values});
    next[leaf] = positions;
    positions += counts[leaf];
    values += counts[leaf] * tree.linear[leaf].features.size();
  }
  for (size_t position = rows.begin; position < rows.end; ++position)
    *next[leaf_at(position)]++ = static_cast<uint32_t>(position);
}

void LeafRows::gather(const Context& context, const BinnedView& view, const RawRows& raw,
                      const Tree& tree, const BinnedTree& binned) {
  struct Use {
    size_t leaf;
    size_t column;
  };
  std::map<uint32_t, std::vector<Use>> uses;  // by feature
  for (size_t leaf = 0; leaf < tree.linear.size(); ++leaf) {
    const std::vector<uint32_t>& features = tree.linear[leaf].features;
    for (size_t column = 0; column < features.size(); ++column)
      uses[features[column]].push_back({leaf, column});
  }
  find_leaves(context, view, binned);
  positions_.reset(view.rows.size());
  slices_.resize(std::max(slices_.size(), ceil_div(positions_.size(), kSliceRows)));
  for_each_slice(context, positions_.size(), kSliceRows, [&](Range rows, size_t) {
    Slice& slice = slices_[rows.begin / kSliceRows];
    sort_by_leaf(tree, rows, slice);
    std::vector<Segment> by_leaf(tree.linear.size());
    for (const Segment& segment : slice.segments) by_leaf[segment.leaf] = segment;
    std::array<double, kSliceRows> read;
    for (const auto& [feature, its_uses] : uses) {
      raw.readers[feature].read(raw.rows, rows.begin, {read.data(), rows.size()});
      for (const auto [leaf, column] : its_uses) {
        double* out = by_leaf[leaf].values + column * by_leaf[leaf].size();
        for (const uint32_t position : by_leaf[leaf].positions)
          *out++ = read[position - rows.begin];
      }
    }
  });
}

void LeafRows::add(const Context& context, const Tree& tree, double factor, double* scores) const {
  for_each(context, [&](const Segment& segment, size_t) {
    std::array<double, kSliceRows> steps;
    segment.evaluate(tree, steps.data());
    for (size_t row = 0; row < segment.size(); ++row)
      scores[segment.positions[row]] += factor * steps[row];
  });
}

}  // namespace gradfold
