// The loops behind segment reductions, built for each reducer of reducer_definitions-inl.h. An
// entry is one term of one segment. A slot is an entry's place once the entries are grouped by
// segment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/internals.h"
#include "core/parallel.h"
#include "gradfold/ops.h"

namespace gradfold::kernels {

template <class T>
struct SegmentArrays {
  ops::Matrix<const T> values;
  const T* weights = nullptr;           // by entry
  const uint64_t* offsets = nullptr;    // each segment's first slot, then the number of slots
  const uint32_t* rows = nullptr;       // each slot's row of `values`; null if it is the slot
  const uint32_t* positions = nullptr;  // each slot's entry; null if it is the slot
  T* out = nullptr;                     // (segments, width)
  const T* gradient = nullptr;          // likewise
  T* saved = nullptr;                   // (segments, saved_width): what the backward pass needs

  size_t row(size_t slot) const { return rows != nullptr ? rows[slot] : slot; }
  size_t position(size_t slot) const { return positions != nullptr ? positions[slot] : slot; }
};

struct RowSlots {
  const uint32_t* slots = nullptr;  // in order of the rows that they read
  const uint32_t* segment_of_slot = nullptr;
};

// One task's part of a reduction of unsorted ids: those of `entries` that belong to `segments`.
template <class T>
struct PlacedPart {
  ops::Indices ids;
  Range entries;
  Range segments;
  bool has_all_segments = false;
  // So that no run of additions is long, these segments' states keep moving to `totals`, which is
  // (long_segments, kStateFields, width).
  std::span<const uint32_t> long_segments;
  T* totals = nullptr;
};

// A reducer's running state has at most this many values for each column.
inline constexpr size_t kStateFields = 2;

// What a reducer asks of the drivers. Each flag is off unless the reducer says otherwise.
struct ReducerTraits {
  size_t saved_fields = 0;    // the last fields of its state, which its gradient reads
  bool counts = false;        // it uses the number of entries, which is then saved too
  bool weighted = false;      // each entry is multiplied by its weight
  bool reads_values = false;  // its gradient depends on the entry's value
  bool exponential = false;   // its state is the largest value and a sum of exp(value − largest)
  bool has_argument = false;  // its last field is the position of an entry

  constexpr size_t state_fields() const { return saved_fields > 0 ? 2 : 1; }
  constexpr size_t saved_width(size_t width) const {
    return saved_fields * width + (counts ? 1 : 0);
  }
};

template <class T>
struct SegmentKernels {
  using Arrays = const SegmentArrays<T>&;

  ReducerTraits traits;

  // Forward, for whole segments.
  void (*reduce)(Arrays, Range segments);
  // A long segment: the state of each piece, (kStateFields, width), and then their fold.
  void (*reduce_piece)(Arrays, Range slots, T* state);
  void (*fold_pieces)(Arrays, size_t segment, const T* states, size_t pieces);
  // For unsorted ids, with the states kept in `out` and `saved`. The second takes in the states
  // that later entries have left in other arrays, and finishes.
  void (*reduce_in_place)(Arrays, const PlacedPart<T>& part);
  void (*finish_in_place)(Arrays, Range segments, std::span<const SegmentArrays<T>> later,
                          const uint32_t* counts);
  // Width 1 with unsorted ids: each slice's states, (segments, scatter_width), and then their fold.
  size_t scatter_width;
  void (*scatter)(Arrays, ops::Indices ids, Range entries, size_t segments, T* states);
  void (*fold_scattered)(Arrays, Range segments, size_t all_segments, const T* states,
                         size_t slices);

  // Backward without indices, into the entries' rows of `out`. The first is for slots in segment
  // order, from `first_segment` on. `stream` lets it write past the cache, to an aligned `out`.
  void (*spread)(Arrays, size_t first_segment, Range entries, T* out, bool stream);
  void (*spread_by_id)(Arrays, ops::Indices ids, Range entries, T* out, bool stream);
  // The gradient of each of one segment's slots, as (slots, width).
  void (*spread_slots)(Arrays, size_t segment, T* out);
  // Backward with indices: a sum of gradients for each run of `lists.slots` between `offsets`. A
  // run reads one row. Places below `readable` may be looked at, to prefetch their gradients.
  void (*sum_gradients)(Arrays, const RowSlots& lists, std::span<const uint64_t> offsets,
                        size_t readable, T* sums);
  // For the weighted sum: out[entry] = the entry's row · the gradient of its segment.
  void (*weight_gradients)(Arrays, size_t first_segment, Range slots, T* out);
  void (*weight_gradients_by_id)(Arrays, ops::Indices ids, Range entries, T* out);
};

// Returns null if `reducer` is not a valid enumerator.
template <class T>
const SegmentKernels<T>* segment_kernels(ops::Reducer reducer);
template <>
const SegmentKernels<float>* segment_kernels(ops::Reducer reducer);
template <>
const SegmentKernels<double>* segment_kernels(ops::Reducer reducer);

struct IndexSummary {
  bool ascending = true;  // no index is below the one before it, even across the range's start
  // Exact if below 2^32, and otherwise an upper bound. A negative index counts as above 2^63.
  uint64_t largest = 0;
};

IndexSummary summarise_indices(ops::Indices list, Range range);

}  // namespace gradfold::kernels
