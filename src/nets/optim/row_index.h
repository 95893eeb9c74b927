#pragma once

#include <span>
#include <vector>

#include "kernels/sparse_affine.h"
#include "nets/graph/layer.h"
#include "ops/indexing.h"

namespace gradfold {

// A batch's lists turned around: for each embedding row in use, the rows of deposited gradient that
// add to it (its sources), ascending. Embedding tables with the same uses share one index.
class RowIndex {
 public:
  explicit RowIndex(const Parameter& table)
      : uses_(table.uses), embedding_rows_(table.shape.front()), first_sources_(uses_.size() + 1) {}

  bool serves(const Parameter& table) const { return table.uses == uses_; }
  void build(const Context& context, const Feeds& feeds);

  std::span<const uint32_t> rows() const { return rows_; }
  kernels::Lists lists() const { return {offsets_.data(), listed_.data()}; }
  size_t entries() const { return listed_.size(); }
  // Each use's sources start at first_sources()[use], and there are sources() in all.
  const size_t* first_sources() const { return first_sources_.data(); }
  size_t sources() const { return first_sources_.back(); }

  bool is_current = false;  // the trainer's note that it has built this index for this step

 private:
  void reserve(const Context& context, size_t entries);
  // Calls visit(entry, row, source) for the entries of some samples in one use.
  template <class Visit>
  void for_each_entry(const Feeds& feeds, size_t use, Range samples, const Visit& visit) const;
  void build_by_counting(const Context& context, const Feeds& feeds);
  void build_by_sorting(const Context& context, const Feeds& feeds);

  std::vector<Parameter::Use> uses_;
  size_t embedding_rows_;
  std::vector<size_t> first_sources_;
  size_t room_ = 0;  // how many entries the buffers hold
  std::vector<size_t> first_entries_ = first_sources_;
  size_t pieces_ = 0;        // of each use, counted apart; 0 if the table is too long for that
  Buffer<uint32_t> places_;  // (uses, pieces, table rows)
  Buffer<uint32_t> starts_;  // by table row
  Buffer<uint32_t> keys_;
  Buffer<uint32_t> sources_;
  ops::KeySorter sorter_;
  std::span<const uint32_t> rows_;
  std::span<const uint32_t> listed_;
  Buffer<uint64_t> offsets_;
};

}  // namespace gradfold
