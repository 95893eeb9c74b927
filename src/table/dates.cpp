#include "table/dates.h"

#include <fmt/chrono.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "core/text.h"

namespace gradfold {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kDay = 86400;

bool skip(std::string_view& text, std::string_view any_of) {
  if (text.empty() || any_of.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

// Takes up to `most` digits, and returns how many.
size_t take(std::string_view& text, size_t most, int& number) {
  size_t digits = 0;
  for (number = 0; digits < most && !text.empty() && is_digit(text.front()); ++digits) {
    number = number * 10 + (text.front() - '0');
    text.remove_prefix(1);
  }
  return digits;
}

// Takes a month's English name, whole or cut to three letters or more.
bool take_month(std::string_view& text, int& month) {
  static constexpr std::array kMonths{"january"sv,   "february"sv, "march"sv,    "april"sv,
                                      "may"sv,       "june"sv,     "july"sv,     "august"sv,
                                      "september"sv, "october"sv,  "november"sv, "december"sv};
  const std::string name = lower_case(text.substr(0, 10).substr(0, text.find_first_of(" -/.,")));
  for (month = 1; month <= 12 && name.size() >= 3; ++month) {
    if (!kMonths[month - 1].starts_with(name)) continue;
    text.remove_prefix(name.size());
    if (text.starts_with(". ")) text.remove_prefix(1);
    return true;
  }
  return false;
}

// Two digits mean a year from 1969 to 2068, as in POSIX.
bool take_year(std::string_view& text, int& year) {
  const size_t digits = take(text, 4, year);
  if (digits == 2) year += year < 69 ? 2000 : 1900;
  return digits == 2 || digits == 4;
}

struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
};

bool take_date(std::string_view& text, DateOrder order, Date& date) {
  int first = 0;
  const size_t size = text.size();
  const size_t digits = take(text, 4, first);
  if (digits == 0) {
    if (!take_month(text, date.month) || !skip(text, " -") || take(text, 2, date.day) == 0)
      return false;
    skip(text, ",");
    return skip(text, " -") && take_year(text, date.year);
  }
  const std::string_view mark = text.substr(0, 1);
  if (digits == 3 || !skip(text, "-/. ")) return false;
  const bool named = !text.empty() && !is_digit(text.front());
  if (named ? !take_month(text, date.month) : mark == " " || take(text, 2, date.month) == 0)
    return false;
  if (!skip(text, mark)) return false;
  // With points, only two digits for each part tell a date from a version such as 1.2.10.
  const auto is_version = [&] {
    return mark == "." && size - text.size() < (digits == 4 ? 10 : 8);
  };
  if (digits == 4) {
    date.year = first;
    return take(text, 2, date.day) > 0 && !is_version();
  }
  date.day = first;
  if (!named && order == DateOrder::kMonthFirst) std::swap(date.day, date.month);
  return (named || mark == "." || order != DateOrder::kUnknown) && take_year(text, date.year) &&
         !is_version();
}

// Takes ".123" and returns it as a fraction, to the nanosecond.
double take_fraction(std::string_view& text) {
  if (!skip(text, ".,")) return 0;
  int64_t nanoseconds = 0;
  for (int64_t place = 100'000'000; !text.empty() && is_digit(text.front()); place /= 10) {
    nanoseconds += place * (text.front() - '0');
    text.remove_prefix(1);
  }
  return static_cast<double>(nanoseconds) / 1e9;
}

// Takes "AM" or "PM", if it is there, into the hour. Returns whether the hour is valid.
bool take_half_day(std::string_view& text, int& hour) {
  if (text.starts_with("\u202f")) text.remove_prefix("\u202f"sv.size());
  skip(text, " ");
  const std::string half = lower_case(text.substr(0, 2));
  if (half != "am" && half != "pm") return hour < 24;
  text.remove_prefix(2);
  const bool valid = hour >= 1 && hour <= 12;
  hour = hour % 12 + (half == "pm" ? 12 : 0);
  return valid;
}

// Seconds ahead of UTC for "", "Z", " UTC", "+02", "+0200" or "+02:00".
std::optional<int> parse_zone(std::string_view text) {
  skip(text, " ");
  if (text.empty() || text == "Z" || text == "UTC" || text == "GMT") return 0;
  const int sign = text.front() == '-' ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!skip(text, "+-") || take(text, 2, hours) != 2 || hours > 23) return std::nullopt;
  skip(text, ":");
  if (!text.empty() && (take(text, 2, minutes) != 2 || minutes > 59 || !text.empty()))
    return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

}  // namespace

std::optional<double> parse_timestamp(std::string_view text, DateOrder order) {
  Date parts;
  if (!take_date(text, order, parts)) return std::nullopt;
  const auto date = std::chrono::year(parts.year) / parts.month / parts.day;
  if (!date.ok()) return std::nullopt;
  const int64_t midnight = int64_t{std::chrono::sys_days(date).time_since_epoch().count()} * kDay;
  if (text.empty()) return static_cast<double>(midnight);

  int hour = 0;
  int minute = 0;
  int second = 0;
  skip(text, ",");
  if (!skip(text, "T ") || take(text, 2, hour) == 0 || !skip(text, ":") ||
      take(text, 2, minute) != 2 || (skip(text, ":") && take(text, 2, second) != 2) ||
      minute > 59 || second > 60) {
    return std::nullopt;
  }
  const double fraction = take_fraction(text);
  const std::optional<int> zone = take_half_day(text, hour) ? parse_zone(text) : std::nullopt;
  if (!zone) return std::nullopt;
  return static_cast<double>(midnight + (hour * 3600 + minute * 60 + second - *zone)) + fraction;
}

std::string format_timestamp(double seconds) {
  if (!(std::fabs(seconds) < 2e11)) return format_number(seconds);
  const auto whole = static_cast<std::time_t>(std::floor(seconds));
  const std::tm time = fmt::gmtime(whole);
  return whole % kDay == 0 ? fmt::format("{:%F}", time) : fmt::format("{:%F %T}", time);
}

}  // namespace gradfold
