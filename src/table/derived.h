#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace gradfold {

// A number worked out from one of a model's features, which its trees may split on as well.
struct Derived {
  enum class Kind { kMonth, kDayOfMonth, kDayOfYear, kWeekday, kHour, kLookup };
  static constexpr std::array<std::string_view, 6> kNames{"month",   "day_of_month", "day_of_year",
                                                          "weekday", "hour",         "lookup"};

  size_t source = 0;
  Kind kind = Kind::kLookup;
  std::vector<double> by_code = {};  // for kLookup: the value for missing, then for each code

  // `value` is a timestamp, or a category's code.
  double of(double value) const;
};

// The limit lets a row's derived values be held on the stack.
inline constexpr size_t kMostDerived = 1024;

}  // namespace gradfold
