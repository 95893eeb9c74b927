// The loops over a histogram's bins. Every count of bins is a multiple of kBinPadding.
#pragma once

#include <array>

#include "kernels/split_scan.h"

namespace gradfold::kernels {

// Moves narrow cells into `sums`, adding or overwriting, and zeroes them.
void widen(CellFormat format, int64_t* narrow, size_t bins, BinSums sums, bool add);

// At least the largest count in the narrow cells, and less than twice that.
size_t bound_counts(CellFormat format, const int64_t* narrow, size_t bins);

void add_sums(BinSums into, BinSums other, size_t bins);

// Replaces each bin by the sum of the bins up to and including it.
void cumulate(BinSums sums, size_t bins);

// A feature's sums as they were accumulated: in `narrow` if that is set, and otherwise in `wide`.
struct RawSums {
  CellFormat format = CellFormat::kFine;
  int64_t* narrow = nullptr;
  BinSums wide;

  BinSums widened(size_t bins) {
    if (narrow != nullptr) widen(format, narrow, bins, wide, false);
    narrow = nullptr;
    return wide;
  }
};

// How sums are kept or sent: in the words of a cell if the node is small enough, or a word a field.
enum class Packing { kCounted, kPacked, kFine, kWide };  // the first three are CellFormat's

constexpr Packing packing_for(CellFormat format, size_t rows) {
  if (rows <= block_limit(format)) return static_cast<Packing>(format);
  return rows <= block_limit(CellFormat::kFine) ? Packing::kFine : Packing::kWide;
}

constexpr size_t packing_words(Packing packing) {
  return packing == Packing::kWide ? 3 : packing == Packing::kFine ? 2 : 1;
}

struct PackedSums {
  Packing packing = Packing::kWide;
  int64_t* words = nullptr;  // (packing_words, stride)
  size_t stride = 0;

  PackedSums at(size_t bin) const { return {packing, words + bin, stride}; }
};

void pack_sums(BinSums from, size_t bins, PackedSums to);
void unpack_sums(PackedSums from, size_t bins, BinSums to);

// One of a split's two children.
struct Child {
  PackedSums cumulative;  // is written
  Sums total;
  double to_beat = 0;  // infinity asks for no screening
};

// Cumulates `raw` for the first child, and gives the second the parent's cumulative sums less
// those, in one pass. The second may lie where the parent does. Narrow cells are zeroed.
// Returns, for each child, false only if no threshold scores above `to_beat` with the missing
// values on either side. L1 penalties and limits on the steps only lower a score, so they are left
// out.
std::array<bool, 2> divide_sums(RawSums raw, size_t bins, PackedSums parent,
                                const std::array<Child, 2>& children, const SplitRules& rules);

}  // namespace gradfold::kernels
