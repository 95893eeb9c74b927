#include "table/derived.h"

#include <chrono>
#include <cmath>

#include "table/column.h"

namespace gradfold {

double Derived::of(double value) const {
  using namespace std::chrono;
  if (kind == Kind::kLookup) {
    const bool known = value >= 0 && value + 1 < static_cast<double>(by_code.size());
    return by_code[known ? static_cast<size_t>(value) + 1 : 0];
  }
  constexpr double kDay = 86400;
  constexpr double kLatest = 9e11;  // seconds; within the calendar's 32,767 years
  if (!(std::fabs(value) < kLatest)) return kMissing;
  const double whole_days = std::floor(value / kDay);
  const sys_days day{days(static_cast<int>(whole_days))};
  const year_month_day date(day);
  switch (kind) {
    case Kind::kMonth:
      return static_cast<unsigned>(date.month());
    case Kind::kDayOfMonth:
      return static_cast<unsigned>(date.day());
    case Kind::kDayOfYear:
      return static_cast<double>((day - sys_days(date.year() / January / 1)).count() + 1);
    case Kind::kWeekday:
      return weekday(day).iso_encoding();
    default:
      return (value - whole_days * kDay) / 3600;
  }
}

}  // namespace gradfold
