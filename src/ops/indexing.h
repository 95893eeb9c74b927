// Checking and grouping lists of indices.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/buffer.h"
#include "gradfold/ops.h"
#include "kernels/segment.h"

namespace gradfold::ops {

// Lists of positions and rows are held in 32 bits, with the top value kept for "none".
inline constexpr size_t kMostIndexed = UINT32_MAX - 1;

// Throws, naming the first index that is not from 0 up to but not including `limit`.
kernels::IndexSummary check_indices(const Context& context, std::string_view name, Indices list,
                                    size_t limit);

// Returns (slices, count): how often each id below `count` comes in each equal part of the list.
Buffer<uint32_t> count_by_slice(const Context& context, Indices ids, size_t count, size_t slices);

// Positions in a list, in order of their keys. Equal keys keep their order.
struct SortedKeys {
  Buffer<uint32_t> keys;
  Buffer<uint32_t> positions;
};

// A radix sort that keeps its memory from call to call.
class KeySorter {
 public:
  void reserve(const Context& context, size_t count);

  // No key is above `largest`. The result's positions come from `payload`, unless that is null.
  template <class Key>
  SortedKeys& sort(const Context& context, const Key* keys, const uint32_t* payload, size_t count,
                   size_t largest);

 private:
  SortedKeys sorted_;
  SortedKeys previous_;
  Buffer<uint32_t> places_;
};

// Cuts ascending `keys` down to the distinct ones, and notes where each one's run started, then
// where the last ended.
void find_runs(Buffer<uint32_t>& keys, Buffer<uint64_t>& offsets);

// For ascending keys below `groups`: where each key's run starts, then `count`.
template <class Key>
Buffer<uint64_t> run_offsets(const Context& context, const Key* keys, size_t count, size_t groups);

}  // namespace gradfold::ops
