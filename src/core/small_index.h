#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gradfold {

// The value as an index if it is a whole number below `limit`, as most codes and counts are, and
// otherwise `limit`.
constexpr size_t small_index(double value, size_t limit) {
  if (!(value >= 0 && value < static_cast<double>(limit))) return limit;
  const auto whole = static_cast<int64_t>(value);
  return static_cast<double>(whole) == value ? static_cast<size_t>(whole) : limit;
}

// Counts the small whole numbers among some values, with no sort or hash.
class SmallCounts {
 public:
  explicit SmallCounts(size_t values) : counts_(std::min<size_t>(values, 16384)) {}

  // Returns false, and counts nothing, for any other value.
  bool add(double value) {
    const size_t index = small_index(value, counts_.size());
    if (index == counts_.size()) return false;
    ++counts_[index];
    return true;
  }

  // Calls visit(value, count) for each value that was counted, ascending.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t index = 0; index < counts_.size(); ++index) {
      if (counts_[index] > 0) visit(static_cast<double>(index), counts_[index]);
    }
  }

 private:
  std::vector<uint32_t> counts_;
};

}  // namespace gradfold
