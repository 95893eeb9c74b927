#include "kernels/histogram.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/parallel.h"

namespace gradfold::kernels {
namespace {

static_assert(std::endian::native == std::endian::little);

// Two words added by one instruction.
struct FineCell {
  // Clang lowers the alignment only where the attribute is on the name.
  using Words __attribute__((aligned(8), may_alias)) = int64_t __attribute__((vector_size(16)));
  static_assert(alignof(Words) == alignof(int64_t));
  static constexpr size_t kWords = 2;
};

struct WordCell {
  using Words = int64_t;
  static constexpr size_t kWords = 1;
};

template <class Cell>
typename Cell::Words& cell_at(int64_t* cells, size_t index) {
  return *reinterpret_cast<typename Cell::Words*>(cells + index * Cell::kWords);
}

template <class Cell>
typename Cell::Words load_cell(const int64_t* cells, size_t index) {
  return *reinterpret_cast<const typename Cell::Words*>(cells + index * Cell::kWords);
}

template <class Cell, size_t kFeatures>
[[gnu::always_inline]] inline void add_row(const uint8_t* bins, typename Cell::Words cell,
                                           int64_t* __restrict narrow) {
  // Loads are the scarce resource, so each one fetches two bins.
#pragma GCC unroll 16
  for (size_t feature = 0; feature + 1 < kFeatures; feature += 2) {
    uint16_t pair = 0;
    std::memcpy(&pair, bins + feature, sizeof pair);
    const size_t both = pair;
    size_t second = both >> 8;
    asm("" : "+r"(second));  // keeps the cell size in the address, where scaling is free
    cell_at<Cell>(narrow + feature * kPanelFeatureStride * Cell::kWords, both & 255) += cell;
    cell_at<Cell>(narrow + (feature + 1) * kPanelFeatureStride * Cell::kWords, second) += cell;
  }
  if constexpr (kFeatures % 2 == 1) {
    cell_at<Cell>(narrow, (kFeatures - 1) * kPanelFeatureStride + bins[kFeatures - 1]) += cell;
  }
}

// A stamp's two halves sit at these bits of the cell. The count, always 1, is left out.
struct StampPlaces {
  constexpr explicit StampPlaces(CellFormat format)
      : low(format == CellFormat::kPacked ? kPackedCountBits : kCountBits),
        high(low + (format == CellFormat::kPacked ? kPackedFieldBits : 16)) {}

  int low;
  int high;
};

template <CellFormat kFormat>
void stamp_as(Panel panel, RowBlock rows, const int64_t* cells) {
  constexpr StampPlaces kPlaces(kFormat);
  for (size_t i = 0; i < rows.count; ++i) {
    const size_t row = rows.list != nullptr ? rows.list[i] : rows.first + i;
    const auto stamp = static_cast<int32_t>((cells[row] >> kPlaces.high << 16) |
                                            (cells[row] >> kPlaces.low & 0xffff));
    std::memcpy(panel.bins + row * panel.stride + panel.stamp, &stamp, sizeof stamp);
  }
}

template <class Cell, size_t kFeatures>
void row_pass(Panel panel, RowBlock rows, const int64_t* cells, StampPlaces places,
              int64_t* __restrict narrow) {
  if (rows.list == nullptr) {
    for (size_t row = rows.first; row < rows.first + rows.count; ++row)
      add_row<Cell, kFeatures>(panel.bins + row * panel.stride, load_cell<Cell>(cells, row),
                               narrow);
    return;
  }
  if (cells != nullptr) {
    for (size_t i = 0; i < rows.count; ++i) {
      const size_t ahead = rows.list[i + kLookahead];
      __builtin_prefetch(panel.bins + ahead * panel.stride);
      __builtin_prefetch(cells + ahead * Cell::kWords);
      const size_t row = rows.list[i];
      add_row<Cell, kFeatures>(panel.bins + row * panel.stride, load_cell<Cell>(cells, row),
                               narrow);
    }
    return;
  }
  if constexpr (Cell::kWords == 1) {
    const int64_t low_unit = int64_t{1} << places.low;
    const int64_t high_unit = int64_t{1} << places.high;
    for (size_t i = 0; i < rows.count; ++i) {
      __builtin_prefetch(panel.bins + rows.list[i + kLookahead] * panel.stride);
      const uint8_t* bins = panel.bins + rows.list[i] * panel.stride;
      int32_t stamp = 0;
      std::memcpy(&stamp, bins + panel.stamp, sizeof stamp);
      add_row<Cell, kFeatures>(bins, (stamp >> 16) * high_unit + (stamp & 0xffff) * low_unit + 1,
                               narrow);
    }
  }
}

template <class Cell, size_t... kIndex>
constexpr auto row_passes(std::index_sequence<kIndex...> /*unused*/) {
  return std::array{&row_pass<Cell, kIndex + 1>...};
}

template <class Cell>
void accumulate_rows_as(CellFormat format, Panel panel, RowBlock rows, const int64_t* cells,
                        size_t l1_bytes, int64_t* narrow, bool stamps) {
  constexpr size_t kMostInPass = kMaxPanelFeatures / 2;
  static constexpr auto kPasses = row_passes<Cell>(std::make_index_sequence<kMostInPass>());
  constexpr size_t kFeatureWords = kPanelFeatureStride * Cell::kWords;
  // Scattered rows wait on memory, and a long pass hides that wait best.
  const size_t fit =
      std::clamp<size_t>(l1_bytes / (kFeatureWords * sizeof(int64_t)), 1, kMostInPass);
  const size_t passes = ceil_div(panel.features, rows.list == nullptr ? fit : kMostInPass);
  for (size_t pass = 0; pass < passes; ++pass) {
    const Range features = part_of(panel.features, passes, pass);
    const auto add = [&](RowBlock block) {
      kPasses[features.size() - 1](panel.part(features.begin, features.size()), block, cells,
                                   StampPlaces(format), narrow + features.begin * kFeatureWords);
    };
    if (!stamps || pass + 1 < passes) {
      add(rows);
      continue;
    }
    constexpr size_t kRun = 96;  // rows that are still in L1 when they are stamped
    for (size_t first = 0; first < rows.count; first += kRun) {
      const RowBlock run = rows.part(first, std::min(kRun, rows.count - first));
      add(run);
      format == CellFormat::kPacked ? stamp_as<CellFormat::kPacked>(panel, run, cells)
                                    : stamp_as<CellFormat::kCounted>(panel, run, cells);
    }
  }
}

template <class Cell>
void gather_cells(RowBlock rows, const int64_t* cells, int64_t* ordered) {
  for (size_t i = 0; i < rows.count; ++i) {
    cell_at<Cell>(ordered, i) = load_cell<Cell>(cells, rows.list[i]);
  }
}

// Several columns a pass, so that a run of equal bins in one does not stall the loop.
template <class Cell, size_t kColumns, class Bin>
void column_pass(const ColumnTarget<Bin>* targets, RowBlock rows, const int64_t* ordered) {
  std::array<ColumnTarget<Bin>, kColumns> columns;
  std::copy_n(targets, kColumns, columns.begin());
  for (size_t i = 0; i < rows.count; ++i) {
    const size_t row = rows.list != nullptr ? rows.list[i] : rows.first + i;
    const auto cell = load_cell<Cell>(ordered, i);
    for (const auto& column : columns) cell_at<Cell>(column.narrow, column.bins[row]) += cell;
  }
}

template <class Cell, class Bin>
void accumulate_columns_as(std::span<const ColumnTarget<Bin>> columns, RowBlock rows,
                           const int64_t* ordered) {
  size_t done = 0;
  for (; done + 4 <= columns.size(); done += 4) column_pass<Cell, 4>(&columns[done], rows, ordered);
  for (; done + 2 <= columns.size(); done += 2) column_pass<Cell, 2>(&columns[done], rows, ordered);
  if (done < columns.size()) column_pass<Cell, 1>(&columns[done], rows, ordered);
}

}  // namespace

void accumulate_rows(CellFormat format, Panel panel, RowBlock rows, const int64_t* cells,
                     size_t l1_bytes, int64_t* narrow, bool stamps) {
  const auto kernel =
      format == CellFormat::kFine ? accumulate_rows_as<FineCell> : accumulate_rows_as<WordCell>;
  kernel(format, panel, rows, cells, l1_bytes, narrow, stamps);
}

const int64_t* order_cells(CellFormat format, RowBlock rows, const int64_t* cells,
                           int64_t* scratch) {
  if (rows.list == nullptr) return cells + rows.first * cell_words(format);
  const auto kernel = format == CellFormat::kFine ? gather_cells<FineCell> : gather_cells<WordCell>;
  kernel(rows, cells, scratch);
  return scratch;
}

void accumulate_columns(CellFormat format, std::span<const ColumnTarget<uint8_t>> columns,
                        RowBlock rows, const int64_t* ordered) {
  const auto kernel = format == CellFormat::kFine ? accumulate_columns_as<FineCell, uint8_t>
                                                  : accumulate_columns_as<WordCell, uint8_t>;
  kernel(columns, rows, ordered);
}

void accumulate_columns(CellFormat format, std::span<const ColumnTarget<uint16_t>> columns,
                        RowBlock rows, const int64_t* ordered) {
  const auto kernel = format == CellFormat::kFine ? accumulate_columns_as<FineCell, uint16_t>
                                                  : accumulate_columns_as<WordCell, uint16_t>;
  kernel(columns, rows, ordered);
}

}  // namespace gradfold::kernels
