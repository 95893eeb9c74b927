#include "core/text.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "core/fail.h"
#include "core/unicode.h"

namespace gradfold {
namespace {

std::string_view without_plus(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  return text;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal) {
  text = without_plus(text);
  double number = 0;
  const auto [end, error] = fast_float::from_chars_advanced(
      text.data(), text.data() + text.size(), number,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  // Versions of fast_float differ on whether overflow to infinity is an error.
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  text = without_plus(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

size_t parse_bytes(std::string_view text, std::string_view name) {
  const size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = lower_case(trim(text.substr(end)));
  const double amount = parse_number(text.substr(0, end)).value_or(0);
  double factor = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool named = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (named && amount * factor >= 1 && amount * factor < 0x1p62)
      return static_cast<size_t>(amount * factor);
    factor *= 1024;
  }
  fail_usage("{} must be a size such as 512M or 2G; got {}", name, quote(text));
}

std::string format_number(double number) { return fmt::format("{}", number + 0.0); }

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    const std::string_view item = trim(text.substr(0, end));
    if (!item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < items.size(); ++i) joined.append(i > 0 ? separator : "").append(items[i]);
  return joined;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  const size_t end = std::min(find_invalid_utf8(text.substr(0, kLongest)), kLongest);
  return fmt::format("'{}{}'", text.substr(0, end), end < text.size() ? "..." : "");
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t kCompared = 100;
  constexpr size_t kListed = 8;
  const std::string wanted = lower_case(name.substr(0, kCompared));
  const std::string* nearest = nullptr;
  size_t shortest = wanted.size() / 2 + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(wanted, lower_case(candidate.substr(0, kCompared)));
    if (distance < shortest) {
      shortest = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr) return fmt::format("did you mean {}?", quote(*nearest));
  std::vector<std::string> some;
  for (size_t i = 0; i < std::min(known.size(), kListed); ++i) some.push_back(quote(known[i]));
  return fmt::format(
      "the choices are {}{}", join(some, ", "),
      known.size() > kListed ? fmt::format(" and {} more", known.size() - kListed) : std::string());
}

}  // namespace gradfold
