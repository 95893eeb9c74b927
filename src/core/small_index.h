#pragma once

#include <cstddef>
#include <cstdint>

namespace gradfold {

// The value as an index if it is a whole number below `limit`, as most codes and counts are, and
// otherwise `limit`.
constexpr size_t small_index(double value, size_t limit) {
  if (!(value >= 0 && value < static_cast<double>(limit))) return limit;
  const auto whole = static_cast<int64_t>(value);
  return static_cast<double>(whole) == value ? static_cast<size_t>(whole) : limit;
}

}  // namespace gradfold
