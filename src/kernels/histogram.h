// Adds rows' cells (cells.h) into the narrow cells of their bins. These loops are bound by
// scattered loads and stores, which wider vectors do not speed up, so one build serves all targets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cells.h"

namespace gradfold::kernels {

// How far past its end a row list is read, to prefetch. Those entries must be rows of the table.
inline constexpr size_t kLookahead = 16;

struct RowBlock {
  const uint32_t* list = nullptr;  // ascending rows, or null for the rows from `first` on
  size_t first = 0;
  size_t count = 0;

  RowBlock part(size_t from, size_t rows) const {
    return {list != nullptr ? list + from : nullptr, first + from, rows};
  }
};

// Cells between the histograms of a panel's features. The 8 beyond 256 keep the low bins of
// different features out of the same cache sets.
inline constexpr size_t kPanelFeatureStride = 264;
inline constexpr size_t kStampBytes = 4;
inline constexpr size_t kMaxPanelFeatures = 64 - kStampBytes;  // which fill a cache line

// Byte bins, (rows, stride) row-major. A row has `features` bins, and room for a stamp at `stamp`.
struct Panel {
  uint8_t* bins = nullptr;
  size_t stride = 0;
  size_t features = 0;
  size_t stamp = features;

  Panel part(size_t first, size_t count) const {
    return {bins + first, stride, count, stamp - first};
  }
};

// Row-wise. `cells` has a cell for every row of the table, or is null if the rows are a list and
// have been stamped. `narrow` is (features, kPanelFeatureStride). Contiguous rows take as many
// passes as keep their cells in `l1_bytes`.
// `stamps` copies each row's cell into its stamp, so that a scattered row later costs one cache
// miss and not two. The cells must then be packed, or counted with a gradient that fits 32 bits.
void accumulate_rows(CellFormat format, Panel panel, RowBlock rows, const int64_t* cells,
                     size_t l1_bytes, int64_t* narrow, bool stamps = false);

// Returns the block's cells in its own order: gathered into `scratch`, unless they already are.
const int64_t* order_cells(CellFormat format, RowBlock rows, const int64_t* cells,
                           int64_t* scratch);

template <class Bin>
struct ColumnTarget {
  const Bin* bins = nullptr;  // one for every row of the table
  int64_t* narrow = nullptr;
};

// Column-wise. `ordered` comes from order_cells.
void accumulate_columns(CellFormat format, std::span<const ColumnTarget<uint8_t>> columns,
                        RowBlock rows, const int64_t* ordered);
void accumulate_columns(CellFormat format, std::span<const ColumnTarget<uint16_t>> columns,
                        RowBlock rows, const int64_t* ordered);

}  // namespace gradfold::kernels
