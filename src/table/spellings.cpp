#include "table/spellings.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "core/text.h"

namespace gradfold {
namespace {

using namespace std::string_view_literals;

constexpr std::array kMinuses{"-"sv, "−"sv, "–"sv};
constexpr std::array kSpaces{" "sv, "\u00a0"sv, "\u202f"sv, "\u2009"sv};
constexpr std::array kSigns{"$"sv, "€"sv, "£"sv, "¥"sv, "₹"sv, "%"sv};
constexpr std::array kMissingWords{""sv,     "NA"sv,   "N/A"sv,  "n/a"sv,  "NaN"sv,
                                   "nan"sv,  "null"sv, "NULL"sv, "#N/A"sv, "#NA"sv,
                                   "<NA>"sv, "NaT"sv,  "\\N"sv,  "?"sv};
constexpr std::array kMissingNumberWords{"none"sv, "na"sv, "n/a"sv, "n.a."sv, "null"sv, "nil"sv,
                                         "-"sv,    "--"sv, "–"sv,   "—"sv,    "."sv,    "\\n"sv};
constexpr size_t kLongestAmount = 64;

// Takes one of the choices from the start of the text and returns it, or "" if none is there.
std::string_view take_front(std::string_view& text, std::span<const std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return choice;
  }
  return {};
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Takes the digits before the decimal mark, which one kind of mark may group in threes.
std::string take_whole_part(std::string_view& text, char decimal) {
  std::string digits(take_digits(text));
  if (digits.empty() || digits.size() > 3 || digits.front() == '0') return digits;
  const std::array marks{
      decimal == '.' ? ","sv : "."sv, "'"sv, "’"sv, kSpaces[0], kSpaces[1], kSpaces[2], kSpaces[3]};
  std::string_view used;
  for (std::string_view ahead = text;; text = ahead) {
    used = used.empty() ? take_front(ahead, marks) : take_front(ahead, {&used, 1});
    const std::string_view group = take_digits(ahead);
    if (used.empty() || group.size() != 3) return digits;
    digits += group;
  }
}

}  // namespace

bool spells_missing(std::string_view text) {
  return text.size() <= 4 && std::ranges::count(kMissingWords, text) > 0;
}

bool spells_missing_number(std::string_view text) {
  return spells_missing(text) ||
         (text.size() <= 4 && std::ranges::count(kMissingNumberWords, lower_case(text)) > 0);
}

std::vector<std::string> missing_number_words() {
  std::vector<std::string> words(kMissingWords.begin(), kMissingWords.end());
  words.insert(words.end(), kMissingNumberWords.begin(), kMissingNumberWords.end());
  return words;
}

std::optional<double> parse_boolean(std::string_view text) {
  return text.size() >= 4 ? parse_answer(text) : std::nullopt;
}

std::optional<double> parse_answer(std::string_view text) {
  const std::string word = lower_case(text.substr(0, 6));
  if (word == "true" || word == "yes" || word == "t" || word == "y") return 1;
  if (word == "false" || word == "no" || word == "f" || word == "n") return 0;
  return std::nullopt;
}

bool is_currency(std::string_view unit) {
  return unit != "%" && std::ranges::count(kSigns, unit) > 0;
}

std::optional<Amount> parse_amount(std::string_view text, char decimal) {
  if (const std::optional<double> plain = parse_number(text, decimal)) return Amount{*plain, {}};
  if (text.size() > kLongestAmount) return std::nullopt;
  int minuses = 0;
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    text = text.substr(1, text.size() - 2);
    ++minuses;
  }
  const auto take_minus = [&] { minuses += take_front(text, kMinuses).empty() ? 0 : 1; };
  if (text.starts_with('+')) text.remove_prefix(1);
  take_minus();
  std::string_view unit = take_front(text, kSigns);
  if (!unit.empty()) take_front(text, kSpaces);
  take_minus();
  std::string plain = take_whole_part(text, decimal);
  if (text.starts_with(decimal)) {
    text.remove_prefix(1);
    const std::string_view decimals = take_digits(text);
    if (decimals.empty()) return std::nullopt;
    plain.append(".").append(decimals);
  }
  take_minus();
  if (unit.empty()) {
    const bool spaced = !take_front(text, kSpaces).empty();
    unit = take_front(text, kSigns);
    if (unit.empty() && spaced && text.find_first_of(" ,.0123456789") == std::string_view::npos)
      std::swap(unit, text);
  }
  const std::optional<double> size = parse_number(unit == "%" ? plain + "e-2" : plain);
  if (!size || !text.empty() || minuses > 1) return std::nullopt;
  return Amount{minuses > 0 ? -*size : *size, unit};
}

}  // namespace gradfold
