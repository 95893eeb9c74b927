// The values that a linear tree's leaves read, which bins do not hold.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "table/field_reader.h"
#include "trees/growth/row_partition.h"

namespace gradfold {

// The rows of a view as they were before binning. The schema must outlive it.
struct RawRows {
  const Schema* schema = nullptr;
  std::vector<FieldReader> readers = {};  // by feature of the trees
  RowSet rows = RowSet();
};

// Each row's values of the features of its leaf. They are read from the table for each tree, and
// sorted by leaf within slices of rows, so that every later pass runs along plain arrays.
class LeafRows {
 public:
  static constexpr size_t kSliceRows = 2048;

  // The rows of one slice that are in one leaf. There is at least one.
  struct Segment {
    size_t leaf = 0;
    std::span<uint32_t> positions;  // in the view
    double* values = nullptr;       // (the leaf's features, positions)

    size_t size() const { return positions.size(); }
    const double* column(size_t index) const { return values + index * size(); }
    // Writes what the tree adds for each row, with the bits that prediction gives.
    void evaluate(const Tree& tree, double* out) const;
  };

  // `tree` is linear, and `binned` is the same tree in terms of the view's bins.
  void gather(const Context& context, const BinnedView& view, const RawRows& raw, const Tree& tree,
              const BinnedTree& binned);

  // Calls visit(segment, thread) for every segment, on several threads and in any order.
  template <class Visit>
  void for_each(const Context& context, const Visit& visit) const {
    for_each_task(context, ceil_div(positions_.size(), kSliceRows),
                  [&](size_t index, size_t thread) {
                    for (const Segment& segment : slices_[index].segments) visit(segment, thread);
                  });
  }

  // Adds `factor` times the tree that was gathered for to each row's score.
  void add(const Context& context, const Tree& tree, double factor, double* scores) const;

 private:
  struct Slice {
    std::vector<Segment> segments;
    Buffer<double> values;
  };

  void find_leaves(const Context& context, const BinnedView& view, const BinnedTree& binned);
  void sort_by_leaf(const Tree& tree, Range rows, Slice& slice);

  RowPartition partition_;
  Buffer<double> leaves_;  // by position: the number of the row's leaf
  Buffer<uint32_t> positions_;
  std::vector<Slice> slices_;
};

}  // namespace gradfold
