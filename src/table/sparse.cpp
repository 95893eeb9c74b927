#include "table/sparse.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/buffer.h"
#include "core/fail.h"

namespace gradfold {
namespace {

void check_offsets(std::span<const int64_t> offsets, size_t indices, size_t values) {
  if (offsets.empty() || offsets[0] != 0 || std::cmp_not_equal(offsets.back(), indices) ||
      indices != values) {
    fail(
        "a sparse matrix's offsets must run from 0 to its number of entries; it has {} indices and "
        "{} values",
        indices, values);
  }
  for (size_t row = 1; row < offsets.size(); ++row) {
    if (offsets[row] < offsets[row - 1])
      fail("offsets[{}] of a sparse matrix is {}, below the one before", row, offsets[row]);
  }
}

void check_index(std::span<const int32_t> indices, size_t entry, size_t width) {
  if (indices[entry] < 0 || std::cmp_greater_equal(indices[entry], width))
    fail("indices[{}] of a sparse matrix is {}, outside the range [0, {})", entry, indices[entry],
         width);
}

}  // namespace

template <class Value>
std::vector<Column> sparse_columns(const std::vector<std::string>& names,
                                   std::span<const int64_t> offsets,
                                   std::span<const int32_t> indices,
                                   std::span<const Value> values) {
  check_offsets(offsets, indices.size(), values.size());
  std::vector<size_t> starts(names.size() + 1);
  for (size_t i = 0; i < indices.size(); ++i) {
    check_index(indices, i, names.size());
    ++starts[indices[i] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  struct Entries {
    Buffer<uint32_t> rows;
    Buffer<Value> values;
  };
  const auto held = std::make_shared<Entries>(
      Entries{Buffer<uint32_t>(indices.size() + 1), Buffer<Value>(indices.size() + 1)});
  struct Cursor {
    size_t next;
    size_t last_row;
  };
  std::vector<Cursor> cursors;
  cursors.reserve(starts.size());
  for (const size_t start : starts) cursors.push_back({start, SIZE_MAX});
  const size_t rows = offsets.size() - 1;
  constexpr size_t kAhead = 16;
  for (size_t row = 0, i = 0; row < rows; ++row) {
    for (; std::cmp_less(i, offsets[row + 1]); ++i) {
      if (i + kAhead < indices.size()) {
        const size_t soon = cursors[indices[i + kAhead]].next;
        __builtin_prefetch(&held->rows[soon], 1);
        __builtin_prefetch(&held->values[soon], 1);
      }
      Cursor& cursor = cursors[indices[i]];
      if (std::exchange(cursor.last_row, row) == row) {
        held->values[cursor.next - 1] += values[i];
      } else {
        held->rows[cursor.next] = static_cast<uint32_t>(row);
        held->values[cursor.next++] = values[i];
      }
    }
  }
  std::vector<Column> columns;
  columns.reserve(names.size());
  for (size_t index = 0; index < names.size(); ++index) {
    const Chunk chunk{
        .data = &held->values[starts[index]],
        .rows = rows,
        .storage = sizeof(Value) == sizeof(float) ? Storage::kFloat32 : Storage::kFloat64,
        .stride = sizeof(Value),
        .owner = held,
        .stored = std::span<const uint32_t>(&held->rows[starts[index]],
                                            cursors[index].next - starts[index])};
    columns.emplace_back(names[index], ColumnType::kNumber, std::vector{chunk});
  }
  return columns;
}

template <class Value>
std::vector<Column> sparse_columns_at(std::span<const int32_t> positions, size_t width,
                                      std::span<const int64_t> offsets,
                                      std::span<const int32_t> indices,
                                      std::span<const Value> values) {
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const int32_t position : positions) names.push_back(std::to_string(position));
  if (positions.size() == width) return sparse_columns(names, offsets, indices, values);
  check_offsets(offsets, indices.size(), values.size());
  std::vector<int64_t> kept_offsets{0};
  std::vector<int32_t> kept_indices;
  std::vector<Value> kept_values;
  size_t entry = 0;
  for (const int64_t end : offsets.subspan(1)) {
    for (; std::cmp_less(entry, end); ++entry) {
      check_index(indices, entry, width);
      const auto found = std::ranges::lower_bound(positions, indices[entry]);
      if (found == positions.end() || *found != indices[entry]) continue;
      kept_indices.push_back(static_cast<int32_t>(found - positions.begin()));
      kept_values.push_back(values[entry]);
    }
    kept_offsets.push_back(std::ssize(kept_indices));
  }
  std::vector<Column> columns =
      sparse_columns<Value>(names, kept_offsets, kept_indices, kept_values);
  for (Column& column : columns) column.traits.sparse_width = static_cast<uint32_t>(width);
  return columns;
}

std::vector<int32_t> columns_worth_keeping(size_t width, std::span<const int32_t> indices,
                                           std::span<const int32_t> wanted) {
  // A fit spends about 2 kB on a column, even on an empty one.
  constexpr size_t kMostEmptyColumns = size_t{1} << 16;
  std::vector<int32_t> kept;
  if (width > kMostEmptyColumns) {
    std::vector<bool> is_used(width);
    for (const std::span<const int32_t> some : {indices, wanted}) {
      for (size_t entry = 0; entry < some.size(); ++entry) {
        check_index(some, entry, width);
        if (!is_used[some[entry]]) kept.push_back(some[entry]);
        is_used[some[entry]] = true;
      }
    }
    if (kept.empty()) kept.push_back(0);
    std::ranges::sort(kept);
    if (width - kept.size() > std::max(kMostEmptyColumns, kept.size())) return kept;
  }
  kept.resize(width);
  std::iota(kept.begin(), kept.end(), 0);
  return kept;
}

template decltype(sparse_columns<float>) sparse_columns<float>;
template decltype(sparse_columns<double>) sparse_columns<double>;
template decltype(sparse_columns_at<float>) sparse_columns_at<float>;
template decltype(sparse_columns_at<double>) sparse_columns_at<double>;

}  // namespace gradfold
