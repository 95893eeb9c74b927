#include "trees/growth/tree_router.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>

#include "kernels/prefetch.h"
#include "kernels/sweep.h"

namespace gradfold {
namespace {

using kernels::kSweepRows;

constexpr size_t kSweptSliceRows = 16 * kSweepRows;

// Costs for one row, in units of a node of the sweep.
constexpr size_t kLookupCost = 6;      // a node whose rule is not a comparison of bytes
constexpr size_t kPartitionCost = 50;  // a level of the tree

bool compares_bytes(const BinnedTable& table, const Routing& routing) {
  return routing.rule.goes_right == nullptr && !table.is_wide(routing.feature);
}

// A tree as the sweep takes it.
class BinSweep {
 public:
  BinSweep(const BinnedView& view, const BinnedTree& tree) : view_(view) {
    for (const Routing& routing : tree.routings) forks_[routing.parent] = &routing;
    for (size_t place = 0; place < tree.leaves.size(); ++place)
      places_[tree.leaves[place].node] = static_cast<uint16_t>(place);
    add_subtree(0);
  }

  // The places in the tree's list of leaves, from left to right.
  const std::vector<uint16_t>& order() const { return order_; }

  // Calls visit(position, leaf) for every row. A leaf is an index into order().
  template <class Visit>
  void run(const Context& context, const Visit& visit) const {
    for_each_slice(context, view_.table->rows(), kSweptSliceRows, [&](Range slice, size_t) {
      Buffer<int8_t> planes(planes_.size() * kSweepRows, 0);
      alignas(64) std::array<uint8_t, kSweepRows> leaves;
      const bool is_whole = view_.is_whole();
      const std::span<const uint32_t> listed = view_.rows.list();
      size_t position = is_whole ? 0 : view_.rows.count_below(slice.begin);
      for (size_t first = slice.begin; first < slice.end; first += kSweepRows) {
        const Range block{first, std::min(first + kSweepRows, slice.end)};
        for (size_t plane = 0; plane < planes_.size(); ++plane)
          fill(planes_[plane], block, &planes[plane * kSweepRows]);
        kernels::sweep_tree(nodes_, planes.data(), leaves.data());
        if (is_whole) {
          for (size_t row = first; row < block.end; ++row) visit(row, leaves[row - first]);
          continue;
        }
        for (; position < listed.size() && listed[position] < block.end; ++position)
          visit(position, leaves[listed[position] - first]);
      }
    });
  }

 private:
  // One feature's bins plus `turn`, which puts the missing values at the end where they go. Or else
  // the bins' entries in `answers`, which have a bit for each of up to 7 nodes, set for "go right".
  struct Plane {
    size_t feature = 0;
    uint8_t turn = 0;
    uint8_t next_bit = 1;
    std::vector<uint8_t> answers = {};
  };

  kernels::SweepNode test_for(const Routing& routing) {
    const kernels::BinRule& rule = routing.rule;
    const bool compares = compares_bytes(*view_.table, routing);
    const uint8_t turn = !compares ? 0 : rule.missing_left ? 0x80 : 0x7f;
    auto plane = std::ranges::find_if(planes_, [&](const Plane& other) {
      return other.feature == routing.feature && other.turn == turn && other.next_bit < 0x80;
    });
    if (plane == planes_.end()) plane = planes_.insert(plane, {routing.feature, turn});
    kernels::SweepNode test{.plane = static_cast<uint32_t>(plane - planes_.begin())};
    if (compares) {
      test.limit = static_cast<int8_t>(std::min<int>(rule.last_left, 255) + turn);
      return test;
    }
    plane->answers.resize(view_.table->bins(routing.feature));
    for (size_t bin = 0; bin < plane->answers.size(); ++bin)
      plane->answers[bin] |= rule.sends_right(bin) ? plane->next_bit : 0;
    test.mask = static_cast<int8_t>(std::exchange(plane->next_bit, 2 * plane->next_bit));
    return test;
  }

  void add_subtree(size_t node) {
    const auto fork = forks_.find(node);
    if (fork == forks_.end()) return order_.push_back(places_.at(node));
    const size_t place = nodes_.size();
    nodes_.push_back(test_for(*fork->second));
    nodes_[place].leaf = static_cast<uint8_t>(order_.size());
    add_subtree(fork->second->left);
    nodes_[place].right_leaf = static_cast<uint8_t>(order_.size());
    add_subtree(fork->second->left + 1);
  }

  void fill(const Plane& plane, Range block, int8_t* __restrict out) const {
    const size_t rows = block.size();
    if (plane.answers.empty()) {
      const uint8_t* bins = view_.table->column<uint8_t>(plane.feature) + block.begin;
      // There are more columns than the processor follows by itself.
      kernels::prefetch_row(bins + rows, kSweepRows);
      for (size_t row = 0; row < rows; ++row)
        out[row] = static_cast<int8_t>(bins[row] + plane.turn);
      return;
    }
    view_.table->visit(plane.feature, [=, answers = plane.answers.data()](const auto* bins) {
#pragma GCC unroll 8
      for (size_t row = 0; row < rows; ++row)
        out[row] = static_cast<int8_t>(answers[bins[block.begin + row]]);
    });
  }

  const BinnedView& view_;
  std::map<size_t, const Routing*> forks_;  // by node
  std::map<size_t, uint16_t> places_;       // by node, for the leaves
  std::vector<Plane> planes_;
  std::vector<kernels::SweepNode> nodes_;
  std::vector<uint16_t> order_;
};

}  // namespace

bool TreeRouter::sweeps(const BinnedView& view, const BinnedTree& tree, size_t rows) {
  const BinnedTable& table = *view.table;
  if (table.is_spilled() || tree.leaves.size() > kernels::kSweepMaxLeaves) return false;
  size_t cost = 0;
  for (const Routing& routing : tree.routings) {
    if (table.sparse(routing.feature) != nullptr) return false;
    cost += compares_bytes(table, routing) ? 1 : kLookupCost;
  }
  return cost * table.rows() <= kPartitionCost * std::bit_width(tree.leaves.size()) * rows;
}

void TreeRouter::add_tree(const Context& context, const BinnedView& view, const BinnedTree& tree,
                          double* scores) {
  if (!sweeps(view, tree, view.rows.size()))
    return partition_.add_tree(context, view, tree, scores);
  const BinSweep sweep(view, tree);
  std::array<double, kernels::kSweepMaxLeaves> values{};
  std::ranges::transform(sweep.order(), values.begin(),
                         [&](uint16_t place) { return tree.leaves[place].value; });
  sweep.run(context,
            [&values, scores](size_t position, uint8_t leaf) { scores[position] += values[leaf]; });
}

void TreeRouter::find_leaves(const Context& context, const BinnedView& view, const BinnedTree& tree,
                             uint16_t* leaves) {
  if (!sweeps(view, tree, view.rows.size())) {
    partition_.reset(context, view);
    partition_.split(context, tree.routings);
    return partition_.number_leaves(context, tree.leaves, leaves);
  }
  const BinSweep sweep(view, tree);
  sweep.run(context, [places = sweep.order().data(), leaves](size_t position, uint8_t leaf) {
    leaves[position] = places[leaf];
  });
}

}  // namespace gradfold
