#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ops/indexing.h"

namespace gradfold::ops {

// A view of entries that were grouped earlier, as a Grouping gives them.
struct GroupedEntries {
  std::span<const uint64_t> offsets;
  std::span<const uint32_t> positions;  // empty if the entries are in order

  size_t segments() const { return offsets.size() - 1; }
  // Throws unless the lists keep within that many entries.
  void check(const Context& context, size_t entries) const;
};

size_t segment_of(std::span<const uint64_t> offsets, size_t slot);

// Segments and indices, checked, in the form that kernels/segment.h reads.
class Grouping {
 public:
  Grouping(const Context& context, const Segments& segments, size_t value_rows,
           std::optional<Indices> indices, std::optional<int64_t> padding_idx);

  size_t segments() const { return segments_; }
  size_t entries() const { return entries_; }

  // Set if the entries are the values' rows, with ids out of order. They are sorted only when
  // group() is called, since some passes do without.
  const std::optional<Indices>& unsorted_ids() const { return unsorted_ids_; }
  void group(const Context& context);
  // Spares group() its sort. `known` must come from the same ids.
  void adopt(const Context& context, const GroupedEntries& known);
  bool is_grouped() const { return !offsets_.empty(); }

  // These need group().
  std::span<const uint64_t> offsets() const { return offsets_; }
  size_t slots() const { return offsets_[segments_]; }
  const uint32_t* rows() const { return has_indices_ ? rows_.data() : positions(); }
  const uint32_t* positions() const { return positions_.empty() ? nullptr : positions_.data(); }

 private:
  void read_offsets(const Context& context, Indices list);
  void read_lengths(Indices list);
  void read_ids(const Context& context, Indices list, std::optional<size_t> count);
  void group_by_counting(const Context& context, Indices ids);
  void read_indices(const Context& context, Indices indices);
  void drop_padding(int64_t padding_idx);

  size_t entries_;
  size_t segments_ = 0;
  bool has_indices_;
  std::optional<Indices> unsorted_ids_;
  Buffer<uint64_t> offsets_;
  Buffer<uint32_t> rows_;
  Buffer<uint32_t> positions_;
};

// Cuts groups of slots into tasks of even cost, by a rule that depends on the data alone. A group
// of more than a task's length is cut into pieces, whose results are folded in order.
struct WorkPlan {
  WorkPlan(std::span<const uint64_t> offsets, size_t width);

  struct LongGroup {
    size_t group = 0;
    Range pieces;
  };

  std::vector<Range> runs;    // of whole groups
  std::vector<Range> pieces;  // of slots
  std::vector<LongGroup> long_groups;
};

// Adds the rows `pieces` of `partials` in order, into the first of them, and returns that.
template <class T>
T* add_up_pieces(T* partials, Range pieces, size_t width) {
  T* total = partials + pieces.begin * width;
  for (size_t piece = 1; piece < pieces.size(); ++piece)
    std::transform(total, total + width, total + piece * width, total, std::plus<>());
  return total;
}

// How many slices to cut unsorted entries into, if each needs its own table with a row for each
// segment. They are long enough to pay for that, and come in a power of two.
inline size_t slices_for_copies(size_t entries, size_t segments) {
  return std::bit_floor(std::max<size_t>(1, entries / std::max<size_t>(4 * segments, 32768)));
}

// How many entries of this width make one task.
size_t task_length(size_t width);

}  // namespace gradfold::ops
