#pragma once

#include <span>
#include <string>
#include <vector>

#include "table/column.h"

namespace gradfold {

// The most columns of a sparse table.
inline constexpr size_t kMostSparseColumns = size_t{1} << 24;

// A column for each name, from compressed rows: row r has `values` at the columns `indices`, from
// offsets[r] up to offsets[r + 1], and 0 elsewhere. Entries that share a place add up. It copies.
template <class Value>
std::vector<Column> sparse_columns(const std::vector<std::string>& names,
                                   std::span<const int64_t> offsets,
                                   std::span<const int32_t> indices, std::span<const Value> values);

// The columns at some ascending `positions` of such a matrix that is `width` wide, named by those.
template <class Value>
std::vector<Column> sparse_columns_at(std::span<const int32_t> positions, size_t width,
                                      std::span<const int64_t> offsets,
                                      std::span<const int32_t> indices,
                                      std::span<const Value> values);

// All of a matrix's columns; or, if most of a very large number are empty, those that are not and
// those that are `wanted`.
std::vector<int32_t> columns_worth_keeping(size_t width, std::span<const int32_t> indices,
                                           std::span<const int32_t> wanted);

}  // namespace gradfold
