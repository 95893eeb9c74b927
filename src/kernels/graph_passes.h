// The fused loops of graph networks, over entries that are grouped as segment.h describes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/internals.h"
#include "core/parallel.h"
#include "gradfold/ops.h"

namespace gradfold::kernels {

struct SlotLists {
  const uint64_t* offsets = nullptr;    // each segment's first slot, then the number of slots
  const uint32_t* positions = nullptr;  // each slot's entry; null if it is the slot

  size_t position(size_t slot) const { return positions != nullptr ? positions[slot] : slot; }
};

// Softmax down each column of each segment. The arrays are (entries, width).
template <class T>
struct Softmax {
  SlotLists lists;
  size_t width = 0;
  bool logs = false;            // the result is the softmax's logarithm
  const T* values = nullptr;    // or in the backward pass, the result
  const T* gradient = nullptr;  // of the result; null in the forward pass
  T* out = nullptr;
};

// Rows up to this wide are copied side by side, so that one vector holds several.
inline constexpr size_t kMostPackedWidth = 8;
// How many values of scratch a task of that many slots needs.
constexpr size_t softmax_scratch(size_t slots, size_t width) {
  return width <= kMostPackedWidth ? 3 * (slots * width + 16) : 0;
}

// A long segment is cut into pieces. Each is measured, the states are merged, and each is finished.
// A state is (2, width): the largest values and the sums of exponentials relative to them, or in
// the backward pass zeros and plain sums.
enum class SoftmaxPart { kWholeSegments, kMeasurePiece, kFinishPiece };
// `range` is of segments for the first part, and of slots for the others.
template <class T>
void softmax(const Softmax<T>& job, SoftmaxPart part, Range range, T* state, T* scratch);

// For unsorted ids and narrow rows, the entries are taken as they lie, beside tables that have a
// row for each segment. The first two passes each fill a `table` from some entries.
enum class SoftmaxPass { kLargest, kSums, kFinish };
template <class T>
struct SoftmaxTables {
  size_t segments = 0;
  const T* largest = nullptr;  // for the later passes of the forward direction
  const T* sums = nullptr;     // for the last pass
  T* table = nullptr;
};
template <class T>
void softmax_by_ids(const Softmax<T>& job, SoftmaxPass pass, ops::Indices ids, Range entries,
                    SoftmaxTables<T> tables);

// Sums of gathered rows, each of whose `heads` equal parts has a weight of its own.
template <class T>
struct EdgeSums {
  SlotLists lists;
  size_t slots = 0;
  const uint32_t* rows = nullptr;  // each slot's row of `values`
  const T* values = nullptr;       // (rows, heads, head_width)
  const T* weights = nullptr;      // (entries, heads), or null for ones
  size_t heads = 1;
  size_t head_width = 0;
  // If these are set, each part of a gathered row is also multiplied with that of its segment's
  // own.
  const T* own = nullptr;  // (segments, heads, head_width)
  T* dots = nullptr;       // (entries, heads)
};

// Writes a row of `sums` for each of `segments`, from those of its slots that are `within`.
template <class T>
void sum_edges(const EdgeSums<T>& job, Range segments, Range within, T* sums);

}  // namespace gradfold::kernels
