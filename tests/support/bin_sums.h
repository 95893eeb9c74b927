#pragma once

#include <array>
#include <vector>

#include "kernels/bin_sums.h"

namespace gradfold::testing {

inline constexpr std::array kFormats{kernels::CellFormat::kCounted, kernels::CellFormat::kPacked,
                                     kernels::CellFormat::kFine};

struct Wide {
  explicit Wide(size_t bins) : words(3 * bins, -1), bins(bins) {}
  kernels::BinSums sums() { return {words.data(), &words[bins], &words[2 * bins]}; }

  std::vector<int64_t> words;
  size_t bins;
};

}  // namespace gradfold::testing
