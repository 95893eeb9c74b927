#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/parallel.h"
#include "dataset/binned_table.h"
#include "trees/growth/engine.h"

namespace gradfold {

// Which rows are in which node of a growing tree. The table is cut into shards of consecutive
// rows, each partitioned in place by one thread, so a node is one segment in every shard.
class RowPartition {
 public:
  // Puts in node 0 the view's rows or, given a mask, those whose entry equals `wanted`. Masks and
  // scores go by position in the view, which must outlive its use here.
  void reset(const Context& context, const BinnedView& view, const uint8_t* mask = nullptr,
             uint8_t wanted = 1);

  // Applies the routings in order. A node keeps its rows when it is split.
  void split(const Context& context, std::span<const Routing> routings);

  void add_values(const Context& context, std::span<const NodeValue> values, double* scores) const;

  // Writes, for each row of these nodes, the place of its node in the list.
  void number_leaves(const Context& context, std::span<const NodeValue> leaves,
                     uint16_t* out) const;

  // Routes the rows afresh, and adds their leaves' values. It passes over those that `skipped`
  // marks.
  void add_tree(const Context& context, const BinnedView& view, const BinnedTree& tree,
                double* scores, const uint8_t* skipped = nullptr);

  const BinnedView& view() const { return *view_; }
  size_t count(size_t node) const;

  // Writes the node's rows at `positions`, as rows of the table, and returns how many there were.
  size_t list(size_t node, Range positions, uint32_t* out) const;

 private:
  struct alignas(64) Shard {
    size_t first_row = 0;
    size_t rows = 0;
    std::vector<Range> segments;  // for each node, within this shard's part of `rows_`
  };

  // visit(place in the list) returns what to call with the position of each of that node's rows.
  template <class Visit>
  void for_each_row(const Context& context, std::span<const NodeValue> nodes,
                    const Visit& visit) const;

  const BinnedView* view_ = nullptr;
  std::vector<Shard> shards_;
  Buffer<uint16_t> rows_;  // relative to their shard's first row
  std::vector<Buffer<uint16_t>> scratch_;
  std::vector<std::vector<uint16_t>> spread_;  // by thread: a shard of a sparse column
};

}  // namespace gradfold
