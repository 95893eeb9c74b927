// Features that have few bins, such as one-hot columns, or that follow each other, such as a route
// and its distance, share a byte: its code stands for a combination of their bins that occurs in
// the table. One histogram update then serves them all, and their own histograms are recovered
// exactly.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/buffer.h"
#include "gradfold/context.h"

namespace gradfold {

class BinnedTable;

inline constexpr size_t kMostBundleCodes = 256;

// A bin's sum in one or two words, which add independently.
template <size_t kWords>
struct BinWords {
  void add(const int64_t* cell, int64_t sign = 1) {
    for (size_t word = 0; word < kWords; ++word) words[word] += sign * cell[word];
  }

  std::array<int64_t, kWords> words{};
};

struct BundleMember {
  struct Run {
    uint16_t bin;
    uint16_t end;  // among `codes`
  };

  size_t feature = 0;
  uint8_t usual_bin = 0;       // the feature's bin under most codes
  std::vector<uint8_t> codes;  // those of the other bins, by bin
  std::vector<Run> runs;

  // Writes the sums of the bins that occur, given those of the bundle's codes and their total.
  template <size_t kWords>
  void unbundle(const int64_t* bundled, BinWords<kWords> total, int64_t* into) const {
    size_t next = 0;
    for (const Run run : runs) {
      BinWords<kWords> sum;
      for (; next < run.end; ++next) sum.add(bundled + codes[next] * kWords);
      total.add(sum.words.data(), -1);
      std::copy_n(sum.words.begin(), kWords, into + run.bin * kWords);
    }
    std::copy_n(total.words.begin(), kWords, into + usual_bin * kWords);
  }
};

struct Bundle {
  size_t codes = 0;
  std::vector<BundleMember> members;  // two or more
  Buffer<uint8_t> column;

  template <size_t kWords>
  BinWords<kWords> total(const int64_t* bundled) const {
    BinWords<kWords> sum;
    for (size_t code = 0; code < codes; ++code) sum.add(bundled + code * kWords);
    return sum;
  }
};

// Puts each feature, from the fewest bins up, in a bundle whose combinations then still number no
// more than `most_codes`.
std::vector<Bundle> find_bundles(const Context& context, const BinnedTable& table,
                                 std::vector<size_t> features, size_t most_codes);

}  // namespace gradfold
