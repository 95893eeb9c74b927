#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradfold {

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// Seconds since 1970 for a date with an optional time and zone. No zone means UTC. The date has
// its year first, a month's name, or points as in 31.01.2024; 31/01/2024 needs an order.
std::optional<double> parse_timestamp(std::string_view text, DateOrder order = DateOrder::kUnknown);

// Writes ISO 8601 in UTC, and leaves out a time of midnight.
std::string format_timestamp(double seconds);

}  // namespace gradfold
