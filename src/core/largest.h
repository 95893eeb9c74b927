#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace gradfold {

// Returns the positions of the `count` largest values, in ascending order. Ties go to the earlier.
inline std::vector<size_t> positions_of_largest(std::span<const double> values, size_t count) {
  std::vector<size_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, [&](size_t a, size_t b) { return values[a] > values[b]; });
  positions.resize(std::min(count, values.size()));
  std::ranges::sort(positions);
  return positions;
}

}  // namespace gradfold
