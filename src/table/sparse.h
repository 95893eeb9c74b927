#pragma once

#include <span>
#include <string>
#include <vector>

#include "table/column.h"

namespace gradfold {

inline constexpr size_t kMostSparseColumns = size_t{1} << 24;

// Copies compressed rows into a column for each name. Row r has `values` at the columns `indices`,
// from offsets[r] up to offsets[r + 1], and 0 elsewhere. Entries at the same place add up.
template <class Value>
std::vector<Column> sparse_columns(const std::vector<std::string>& names,
                                   std::span<const int64_t> offsets,
                                   std::span<const int32_t> indices, std::span<const Value> values);

// Copies only the columns at the ascending `positions`, and names them by those positions.
template <class Value>
std::vector<Column> sparse_columns_at(std::span<const int32_t> positions, size_t width,
                                      std::span<const int64_t> offsets,
                                      std::span<const int32_t> indices,
                                      std::span<const Value> values);

// The positions of all of a matrix's columns. If it is very wide and mostly empty, only those of
// the columns that have an entry or are `wanted`.
std::vector<int32_t> columns_worth_keeping(size_t width, std::span<const int32_t> indices,
                                           std::span<const int32_t> wanted);

}  // namespace gradfold
