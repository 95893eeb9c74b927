#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace gradfold::kernels {

// Which way each bin of one feature goes. Bin 0 holds the missing values.
struct BinRule {
  uint16_t last_left = 0;  // bins 1 to this go left
  bool missing_left = false;
  const uint8_t* goes_right = nullptr;  // if set, 0 or 1 for each bin, in place of the above

  constexpr bool sends_right(size_t bin) const {
    return goes_right != nullptr ? goes_right[bin] != 0
           : bin == 0            ? !missing_left
                                 : bin > last_left;
  }
};

// Entries that partition_rows needs in its scratch array `keys` for `count` rows.
constexpr size_t partition_scratch(size_t count) { return 2 * count + 32; }

// Moves the rows that go left to the front, keeping the order within each side, and returns how
// many they are. A row is an index into `bins`, and they ascend. The bins are 8 or 16 bits each.
template <class Bin>
size_t partition_rows(std::span<uint16_t> rows, const Bin* bins, const BinRule& rule,
                      uint16_t* keys);

}  // namespace gradfold::kernels
