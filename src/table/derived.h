#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace gradfold {

// A number worked out from one of a model's features, which its trees may split on as well.
struct Derived {
  enum class Kind { kMonth, kDayOfMonth, kDayOfYear, kWeekday, kHour, kLookup, kWords };
  static constexpr std::array<std::string_view, 7> kNames{
      "month", "day_of_month", "day_of_year", "weekday", "hour", "lookup", "words"};

  size_t source = 0;
  Kind kind = Kind::kLookup;
  // For kLookup, the value for missing and then for each code. For kWords, the weights that the
  // source's vocabulary scores a text with.
  std::vector<double> by_code = {};

  bool is_of_time() const { return kind < Kind::kLookup; }

  // `value` is a timestamp, or a category's code. No one number stands for a text.
  double of(double value) const;
};

// The limit lets a row's derived values be held on the stack.
inline constexpr size_t kMostDerived = 1024;

}  // namespace gradfold
