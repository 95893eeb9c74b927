#include "trees/forest/walker.h"

#include <algorithm>
#include <array>

#include "core/parallel.h"

namespace gradfold {
namespace {

constexpr size_t kGroup = 8;

}  // namespace

WalkStep split_step(const CategoryTables& tables, size_t tree, size_t index, const Node& node) {
  const CategoryTables::Test test = tables.test(tree, index);
  const auto table = test.bit != 0 ? tables.tables(tree)[test.table] : CategoryTables::Table{};
  return {node.threshold,
          {},
          node.feature,
          table.codes,
          table.offset,
          test.bit,
          static_cast<uint8_t>(!node.missing_left)};
}

Walker::Walker(const Forest& forest, const CategoryTables& tables)
    : tables_(tables), base_(forest.base) {
  for (size_t index = 0; index < forest.trees.size(); index += outputs_.back().count) {
    const std::span<const Tree> alike = trees_of_one_shape(std::span(forest.trees).subspan(index));
    const Tree& tree = alike.front();
    const size_t first = steps_.size();
    const auto step_of = [&](int32_t child) {
      return static_cast<uint32_t>(first + (child >= 0 ? child : tree.nodes.size() + ~child));
    };
    roots_.push_back(step_of(tree.root()));
    outputs_.push_back({tree.output, static_cast<uint32_t>(alike.size())});
    for (const Node& node : tree.nodes) {
      WalkStep& step = steps_.emplace_back(split_step(tables, index, steps_.size() - first, node));
      step.next[0] = step_of(node.left);
      step.next[1] = step_of(node.right);
    }
    for (const Leaf& leaf : tree.leaves) {
      const auto self = static_cast<uint32_t>(steps_.size());
      steps_.push_back({leaf.value, {self, self}});
    }
    for (size_t leaf = 0; alike.size() > 1 && leaf < tree.leaves.size(); ++leaf) {
      steps_[first + tree.nodes.size() + leaf].table = vectors_.size();
      for (const Tree& one : alike) vectors_.push_back(one.leaves[leaf].value);
    }
    for (size_t leaf = 0; leaf < tree.linear.size(); ++leaf) {
      const auto& [constant, features, slopes] = tree.linear[leaf];
      WalkStep& step = steps_[first + tree.nodes.size() + leaf];
      step.table = terms_.size();
      step.codes = static_cast<uint32_t>(1 + features.size());
      terms_.push_back({constant});
      for (size_t i = 0; i < features.size(); ++i) terms_.push_back({slopes[i], features[i]});
    }
  }
  if (!roots_.empty())
    roots_.resize(round_up(roots_.size(), kGroup), static_cast<uint32_t>(steps_.size() - 1));
}

template <bool kCategories, bool kLinear, class Values>
void Walker::walk(Values row, double* scores) const {
  const auto value_of = [&](uint32_t feature) -> double { return row[feature]; };
  std::copy(base_.begin(), base_.end(), scores);
  for (size_t first = 0; first < roots_.size(); first += kGroup) {
    std::array<uint32_t, kGroup> at;
    std::copy_n(&roots_[first], kGroup, at.begin());
    for (uint32_t moved = 1; moved != 0;) {
      moved = 0;
#pragma GCC unroll 8
      for (uint32_t& index : at) {
        const WalkStep& step = steps_[index];
        const uint32_t next = step.after<kCategories>(row[step.feature], tables_.bytes().data());
        moved |= next ^ index;
        index = next;
      }
    }
    for (size_t tree = first; tree < std::min(first + kGroup, outputs_.size()); ++tree) {
      const WalkStep& leaf = steps_[at[tree - first]];
      const auto [output, count] = outputs_[tree];
      if (count == 1) {
        scores[output] += kLinear ? leaf.leaf_value(terms_.data(), value_of) : leaf.threshold;
      } else {
        for (size_t k = 0; k < count; ++k) scores[output + k] += vectors_[leaf.table + k];
      }
    }
  }
}

template <class Values>
void Walker::predict(Values row, double* scores) const {
  if (!terms_.empty()) return walk<true, true>(row, scores);
  tables_.empty() ? walk<false, false>(row, scores) : walk<true, false>(row, scores);
}

template void Walker::predict(const float*, double*) const;
template void Walker::predict(const double*, double*) const;
template void Walker::predict(Row<float>, double*) const;
template void Walker::predict(Row<double>, double*) const;
template void Walker::predict(BlockRow, double*) const;

}  // namespace gradfold
