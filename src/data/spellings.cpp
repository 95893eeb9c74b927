#include "data/spellings.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>

#include "core/text.h"

namespace gradfold {
namespace {

using namespace std::string_view_literals;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool skip(std::string_view& text, std::string_view any_of) {
  if (text.empty() || any_of.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

// Takes exactly `digits` digits that make a number no greater than `most`.
bool take(std::string_view& text, size_t digits, int most, int& number) {
  if (text.size() < digits) return false;
  number = 0;
  for (const char c : text.substr(0, digits)) {
    if (!is_digit(c)) return false;
    number = number * 10 + (c - '0');
  }
  text.remove_prefix(digits);
  return number <= most;
}

// Takes ".123" and returns it as a fraction, to the nanosecond.
double take_fraction(std::string_view& text) {
  if (!skip(text, ".")) return 0;
  int64_t nanoseconds = 0;
  for (int64_t place = 100'000'000; !text.empty() && is_digit(text.front()); place /= 10) {
    nanoseconds += place * (text.front() - '0');
    text.remove_prefix(1);
  }
  return static_cast<double>(nanoseconds) / 1e9;
}

// Seconds ahead of UTC for "", "Z", " UTC", "+02", "+0200" or "+02:00".
std::optional<int> parse_zone(std::string_view text) {
  skip(text, " ");
  if (text.empty() || text == "Z" || text == "UTC") return 0;
  const int sign = text.front() == '-' ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!skip(text, "+-") || !take(text, 2, 23, hours)) return std::nullopt;
  skip(text, ":");
  if (!text.empty() && (!take(text, 2, 59, minutes) || !text.empty())) return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

}  // namespace

bool spells_missing(std::string_view text) {
  static constexpr std::array kSpellings{""sv,     "NA"sv,   "N/A"sv,  "n/a"sv,  "NaN"sv, "nan"sv,
                                         "null"sv, "NULL"sv, "#N/A"sv, "<NA>"sv, "NaT"sv, "?"sv};
  return text.size() <= 4 &&
         std::find(kSpellings.begin(), kSpellings.end(), text) != kSpellings.end();
}

bool spells_missing_number(std::string_view text) {
  static constexpr std::array kSpellings{"none"sv, "na"sv, "n/a"sv, "null"sv, "nil"sv,
                                         "-"sv,    "--"sv, "."sv,   "\\n"sv};
  return spells_missing(text) ||
         (text.size() <= 4 &&
          std::find(kSpellings.begin(), kSpellings.end(), lower_case(text)) != kSpellings.end());
}

std::optional<double> parse_boolean(std::string_view text) {
  if (text.size() == 4 && lower_case(text) == "true") return 1;
  if (text.size() == 5 && lower_case(text) == "false") return 0;
  return std::nullopt;
}

std::optional<double> parse_timestamp(std::string_view text) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!take(text, 4, 9999, year) || !skip(text, "-/") || !take(text, 2, 12, month) ||
      !skip(text, "-/") || !take(text, 2, 31, day)) {
    return std::nullopt;
  }
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  const int64_t midnight = int64_t{std::chrono::sys_days(date).time_since_epoch().count()} * 86400;
  if (text.empty()) return static_cast<double>(midnight);

  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!skip(text, "T ") || !take(text, 2, 23, hour) || !skip(text, ":") ||
      !take(text, 2, 59, minute) || (skip(text, ":") && !take(text, 2, 60, second))) {
    return std::nullopt;
  }
  const double fraction = take_fraction(text);
  const std::optional<int> zone = parse_zone(text);
  if (!zone) return std::nullopt;
  return static_cast<double>(midnight + (hour * 3600 + minute * 60 + second - *zone)) + fraction;
}

bool resembles_number(std::string_view text) {
  static constexpr std::array kDecorations{","sv,      "."sv,      " "sv, "'"sv, "%"sv,
                                           "$"sv,      "€"sv,      "£"sv, "("sv, ")"sv,
                                           "\u00a0"sv, "\u202f"sv, "−"sv};
  // Several points and no comma make a version or an address.
  if (std::count(text.begin(), text.end(), '.') > 1 && text.find(',') == std::string_view::npos) {
    return false;
  }
  std::string bare(text);
  for (const std::string_view decoration : kDecorations) {
    for (size_t at = 0; (at = bare.find(decoration, at)) != std::string::npos;) {
      bare.erase(at, decoration.size());
    }
  }
  return !bare.empty() && is_digit(bare.back()) && parse_number(bare).has_value();
}

}  // namespace gradfold
