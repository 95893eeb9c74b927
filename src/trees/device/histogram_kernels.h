// The kernels that sum histograms. All that they add is integers, so the order of their atomic
// additions cannot reach a result.
#pragma once

#include "kernels/split_scan.h"
#include "trees/device/row_kernels.h"

namespace gradfold::on_device {

// Histograms of `bins` sums each.
struct Pool {
  int64_t* words;
  size_t bins;

  constexpr kernels::BinSums operator[](size_t index) const {
    int64_t* first = words + 3 * bins * index;
    return {first, first + bins, first + 2 * bins};
  }
};

// The 32-bit words that a bin takes in local memory, where only additions of that size are native.
constexpr size_t local_words(kernels::CellFormat format) {
  return format == kernels::CellFormat::kPacked ? 3 : 2 * kernels::cell_words(format);
}

// Neighbouring words of a row, whose features one group sums together. Each feature is a column,
// and local memory holds (local_words, height, columns). With 32 columns each has a bank to itself,
// so the lanes of a warp never collide, however skewed the bins are.
struct Panel {
  static constexpr uint32_t kMostColumns = 32;

  uint32_t first_word;
  uint32_t word_bits;  // there are 2 to this power of words
  uint32_t height;     // the most bins in a column; 0 if they do not fit in local memory
  uint32_t used;       // a bit for each column whose feature the tree may use
  bool wide;
  uint32_t offsets[kMostColumns];  // of the used columns' bins in a histogram

  constexpr uint32_t columns() const { return (wide ? 2 : 4) << word_bits; }
};

struct HistogramPart {
  NodePart part;
  uint32_t histogram;
};

struct ClearKernel {
  static constexpr const char* kName = "clear";

  Pool pool;
  const uint32_t* histograms;
  size_t groups_each;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    int64_t* words = pool[histograms[item.group() / groups_each]].gradient;
    for (size_t i = item.group() % groups_each * item.lanes() + item.lane(); i < 3 * pool.bins;
         i += groups_each * item.lanes())
      words[i] = 0;
  }
};

// A group sums one part of one node's rows, for one panel. An item takes one word of a row.
struct HistogramKernel : NodeRows {
  static constexpr const char* kName = "histogram";
  static constexpr unsigned kMostLanes = 1024;

  using CellFormat = kernels::CellFormat;

  CellFormat format;
  const int64_t* cells;
  const Panel* panels;
  size_t panel_count;
  const HistogramPart* parts;
  Pool pool;

  struct Cell {
    int64_t words[2];
  };

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const HistogramPart part = parts[item.group() / panel_count];
    const Panel& panel = panels[item.group() % panel_count];
    if (format == CellFormat::kPacked) {
      sum<CellFormat::kPacked>(item, part, panel);
    } else if (format == CellFormat::kCounted) {
      sum<CellFormat::kCounted>(item, part, panel);
    } else {
      sum<CellFormat::kFine>(item, part, panel);
    }
  }

  template <CellFormat kFormat, class Item>
  GRADFOLD_DEVICE void sum(const Item& item, HistogramPart part, const Panel& panel) const {
    const Places places = places_of(part.part);
    const uint32_t* list = list_of(part.part);
    const uint32_t columns = panel.columns();
    const uint32_t plane = panel.height * columns;
    auto* local = static_cast<uint32_t*>(item.local());
    const auto add_globally = [&](uint32_t column, uint32_t bin, kernels::Sums sums) {
      const kernels::BinSums into = pool[part.histogram].at(panel.offsets[column] + bin);
      item.add(into.gradient, sums.gradient);
      item.add(into.hessian, sums.hessian);
      item.add(into.count, sums.count);
    };
    // No field overflows within a block.
    constexpr uint32_t kBlockRows = kernels::block_limit(CellFormat::kFine);
    for (size_t first = places.begin; first < places.end; first += kBlockRows) {
      const auto count =
          static_cast<uint32_t>(places.end - first < kBlockRows ? places.end - first : kBlockRows);
      const auto add_each = [&]<bool kIsLocal>(std::bool_constant<kIsLocal> /*where*/,
                                               const auto& add) {
        panel.wide ? for_each_bin<kFormat, 2, kIsLocal>(item, panel, list, first, count, add)
                   : for_each_bin<kFormat, 4, kIsLocal>(item, panel, list, first, count, add);
      };
      if (plane == 0) {
        add_each(std::false_type(), [&](uint32_t column, uint32_t bin, Cell cell) {
          add_globally(column, bin, sums_of<kFormat>(cell));
        });
        continue;
      }
      item.barrier();
      for_own_items_in_group(item, local_words(kFormat) * plane, [&](size_t i) { local[i] = 0; });
      item.barrier();
      add_each(std::true_type(), [&](uint32_t column, uint32_t bin, Cell cell) {
        add_cell<kFormat>(item, local + bin * columns + column, plane, cell);
      });
      item.barrier();
      // Four neighbours take four bins of a column, which make one sector of the histogram.
      for_own_items_in_group(item, (panel.height + 3) / 4 * 4 * columns, [&](size_t index) {
        const auto column = static_cast<uint32_t>(index / 4) & (columns - 1);
        const uint32_t bin = static_cast<uint32_t>(index / 4) / columns * 4 + (index & 3);
        if (bin >= panel.height) return;
        const kernels::Sums sums = local_sums<kFormat>(local + bin * columns + column, plane);
        if (sums.count != 0) add_globally(column, bin, sums);
      });
    }
  }

  // Calls add(column, bin, cell) for each used column in `count` of the listed rows.
  template <CellFormat kFormat, uint32_t kWordBins, bool kIsLocal, class Item, class Add>
  GRADFOLD_DEVICE void for_each_bin(const Item& item, const Panel& panel, const uint32_t* list,
                                    size_t first, uint32_t count, const Add& add) const {
    constexpr uint32_t kBinBits = 32 / kWordBins;
    // An item loads as many rows as its registers hold before it adds the first.
    constexpr uint32_t kRowsAhead = !kIsLocal ? 1 : kFormat == CellFormat::kFine ? 2 : 4;
    const auto lanes = static_cast<uint32_t>(item.lanes());
    const uint32_t shift = panel.word_bits;
    const uint32_t last_word = (1U << shift) - 1;
    const uint32_t used = panel.used;
    const uint32_t items = count << shift;
    const auto* words = reinterpret_cast<const uint32_t*>(bins) + panel.first_word;
    for (auto base = static_cast<uint32_t>(item.lane()); base < items; base += kRowsAhead * lanes) {
      uint32_t loaded[kRowsAhead];
      Cell loaded_cells[kRowsAhead] = {};
      GRADFOLD_UNROLL
      for (uint32_t ahead = 0; ahead < kRowsAhead; ++ahead) {
        const uint32_t index = base + ahead * lanes < items ? base + ahead * lanes : base;
        const size_t place = first + (index >> shift);
        const size_t row = list != nullptr ? list[place] : place;
        loaded[ahead] = words[row * (stride / 4) + (index & last_word)];
        loaded_cells[ahead].words[0] = cells[row];
        if (kFormat == CellFormat::kFine) loaded_cells[ahead].words[1] = cells[rows + row];
      }
      GRADFOLD_UNROLL
      for (uint32_t ahead = 0; ahead < kRowsAhead; ++ahead) {
        const uint32_t index = base + ahead * lanes;
        GRADFOLD_UNROLL
        for (uint32_t turn = 0; turn < kWordBins; ++turn) {
          // The rows that a warp holds each start at another of a word's columns.
          const uint32_t within = (turn + (index >> shift)) % kWordBins;
          const uint32_t column = (index & last_word) * kWordBins + within;
          if (index < items && (used >> column & 1) != 0)
            add(column, loaded[ahead] >> within * kBinBits & ((1U << kBinBits) - 1),
                loaded_cells[ahead]);
        }
      }
    }
  }

  template <CellFormat kFormat, class Item>
  GRADFOLD_DEVICE static void add_cell(const Item& item, uint32_t* to, uint32_t plane, Cell cell) {
    GRADFOLD_UNROLL
    for (uint32_t word = 0; word < kernels::cell_words(kFormat); ++word, to += 2 * size_t{plane}) {
      const auto low = static_cast<uint32_t>(cell.words[word]);
      const auto high = static_cast<uint32_t>(cell.words[word] >> 32);
      if (kFormat == CellFormat::kPacked) {
        item.add_local(to, low);
        item.add_local(to + plane, high);
        item.add_local(to + 2 * size_t{plane}, 1U);
      } else {
        const uint32_t carry = item.add_local(to, low) + low < low ? 1 : 0;
        item.add_local(to + plane, high + carry);
      }
    }
  }

  template <CellFormat kFormat>
  static constexpr kernels::Sums local_sums(const uint32_t* at, size_t plane) {
    if (kFormat == CellFormat::kPacked)
      return {static_cast<int32_t>(at[plane]), at[0], at[2 * plane]};
    Cell cell{};
    for (size_t word = 0; word < kernels::cell_words(kFormat); ++word, at += 2 * plane)
      cell.words[word] = static_cast<int64_t>(uint64_t{at[plane]} << 32 | at[0]);
    return kernels::unpack(kFormat, cell.words);
  }

  // Those of one row.
  template <CellFormat kFormat>
  static constexpr kernels::Sums sums_of(Cell cell) {
    if (kFormat != CellFormat::kPacked) return kernels::unpack(kFormat, cell.words);
    return {cell.words[0] >> 32, static_cast<uint32_t>(cell.words[0]), 1};
  }
};

}  // namespace gradfold::on_device
