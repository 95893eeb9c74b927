// Features with few bins, such as one-hot columns, share a byte: its code stands for a combination
// of their bins that occurs in the table. One histogram update then serves them all, and their
// own histograms are recovered exactly.
#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.h"
#include "gradfold/context.h"
#include "kernels/split_scan.h"

namespace gradfold {

class BinnedTable;

struct BundleMember {
  struct Entry {
    uint8_t code;
    uint8_t bin;
  };

  size_t feature = 0;
  uint8_t usual_bin = 0;       // the feature's bin under most codes
  std::vector<Entry> entries;  // the codes of the other bins

  // Adds this feature's histogram to `into`, given the bundle's and the sum over all its codes.
  void unbundle(kernels::BinSums bundled, kernels::Sums total, kernels::BinSums into) const;
};

struct Bundle {
  size_t codes = 0;
  std::vector<BundleMember> members;  // two or more
  Buffer<uint8_t> column;
};

// Joins neighbouring features for as long as their combinations fit.
std::vector<Bundle> find_bundles(const Context& context, const BinnedTable& table,
                                 const std::vector<size_t>& features);

}  // namespace gradfold
