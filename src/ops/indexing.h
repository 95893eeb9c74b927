// Checking and grouping lists of indices.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/buffer.h"
#include "gradfold/ops.h"
#include "kernels/rows.h"

namespace gradfold::ops {

// Lists of positions and rows are held in 32 bits, with the top value kept for "none".
inline constexpr size_t kMostIndexed = UINT32_MAX - 1;

// Throws, naming the first index that is not from 0 up to but not including `limit`.
kernels::IndexSummary check_indices(const Context& context, std::string_view name, Indices list,
                                    size_t limit);

// Positions in a list, in order of their keys. Equal keys keep their order.
struct SortedKeys {
  Buffer<uint32_t> keys;
  Buffer<uint32_t> positions;
};

// Every key is at most `largest`.
template <class Key>
SortedKeys sort_keys(const Context& context, const Key* keys, size_t count, size_t largest);

// For ascending keys below `groups`: where each key's run starts, then `count`.
template <class Key>
Buffer<uint64_t> run_offsets(const Context& context, const Key* keys, size_t count, size_t groups);

}  // namespace gradfold::ops
