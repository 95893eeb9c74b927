// Bins as a device holds them, a row at a time, and the kernels that make them.
#pragma once

#include <bit>
#include <vector>

#include "device/row_values.h"

namespace gradfold::on_device {

inline constexpr uint32_t kNothing = UINT32_MAX;
inline constexpr size_t kMostNarrowBins = 256;

// Where a feature's bin lies in a row.
struct BinPlace {
  uint32_t byte : 31 = 0;
  uint32_t wide : 1 = 0;  // it takes two bytes

  constexpr uint32_t read(const uint8_t* row) const {
    return wide != 0 ? row[byte] | row[byte + 1] << 8 : row[byte];
  }
};

// A row is whole 32-bit words: first those that hold four narrow features each, and then those that
// hold two wide ones. It is padded so that it spans as few of a GPU's 32-byte sectors as it can.
struct RowLayout {
  // `bins` is the number for each feature.
  explicit RowLayout(const std::vector<size_t>& bins) : places(bins.size()) {
    uint32_t next = 0;
    for (const bool wide : {false, true}) {
      narrow_words = wide ? next / 4 : 0;
      for (size_t feature = 0; feature < bins.size(); ++feature) {
        if ((bins[feature] > kMostNarrowBins) != wide) continue;
        places[feature] = {next, wide ? 1U : 0U};
        next += wide ? 2 : 1;
      }
      next = (next + 3) / 4 * 4;
    }
    words = next <= 32 ? std::bit_ceil(next / 4) : (next + 31) / 32 * 8;
  }

  size_t bytes() const { return 4 * words; }

  std::vector<BinPlace> places;  // by feature
  size_t narrow_words = 0;
  size_t words = 0;
};

// How the bin that starts at one byte of a row is found.
struct Binner {
  enum Kind : uint32_t { kPadding, kUnused, kCategories, kNumbers };

  Kind kind = kPadding;
  uint32_t value = 0;  // the feature's place among the RowValues
  uint32_t first_edge = 0;
  uint32_t edges = 0;

  constexpr uint32_t bin_of(double number, const double* all_edges) const {
    if (number != number) return 0;  // NOLINT(misc-redundant-expression)
    if (kind == kCategories) return static_cast<uint32_t>(number) + 1;
    const double* own = all_edges + first_edge;
    uint32_t below = 0;
    for (uint32_t end = edges; below < end;) {
      const uint32_t middle = (below + end) / 2;
      if (own[middle] < number) {
        below = middle + 1;
      } else {
        end = middle;
      }
    }
    return below + 1;
  }
};

// An item writes one word of one row.
struct BinKernel {
  static constexpr const char* kName = "bin";

  RowValues values;
  size_t words;
  const Binner* binners;  // by byte of a row
  const double* edges;
  uint32_t* bins;  // (rows, words)

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, values.rows * words, [&](size_t index) {
      const int64_t start = values.start_of(index / words);
      uint32_t word = 0;
      for (size_t byte = 0; byte < 4; ++byte) {
        const Binner binner = binners[index % words * 4 + byte];
        if (binner.kind == Binner::kPadding) continue;
        const uint32_t bin = binner.kind == Binner::kUnused
                                 ? 1
                                 : binner.bin_of(values.at(start, binner.value), edges);
        word |= bin << 8 * byte;
      }
      bins[index] = word;
    });
  }
};

// Raises the count of each byte of a row in which some row differs from the first. An item looks at
// one word, in every `stripes`-th row.
struct VarietyKernel {
  static constexpr const char* kName = "variety";

  size_t rows;
  size_t words;
  size_t stripes;
  const uint32_t* bins;
  uint32_t* counts;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, stripes * words, [&](size_t index) {
      const size_t word = index % words;
      uint32_t changes = 0;
      for (size_t at = index; at < rows * words; at += stripes * words)
        changes |= bins[at] ^ bins[word];
      for (size_t byte = 0; byte < 4; ++byte) {
        if ((changes >> 8 * byte & 255) != 0) item.add(counts + 4 * word + byte, 1U);
      }
    });
  }
};

}  // namespace gradfold::on_device
