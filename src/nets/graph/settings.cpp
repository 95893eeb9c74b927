#include "nets/graph/settings.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {

bool SettingReader::has(const std::string& key) {
  asked_.insert(key);
  return texts_.contains(key);
}

std::string SettingReader::text(const std::string& key, std::optional<std::string> fallback) {
  if (has(key)) return texts_.at(key);
  if (fallback) return *fallback;
  for (const auto& [other, value] : texts_) {
    if (!asked_.contains(other) && suggest(other, {key}).starts_with("did"))
      fail("it has no setting {}; did you mean {}?", quote(other), quote(key));
  }
  fail("it needs the setting {}", quote(key));
}

size_t SettingReader::count(const std::string& key, size_t low, size_t high,
                            std::optional<size_t> fallback) {
  if (fallback && !has(key)) return *fallback;
  const std::string given = text(key);
  const int64_t value = parse_integer(given).value_or(-1);
  if (value < 0 || static_cast<size_t>(value) < low || static_cast<size_t>(value) > high)
    fail("{} must be a whole number from {} to {}; got {}", key, low, high, quote(given));
  return value;
}

double SettingReader::real(const std::string& key, std::optional<double> fallback) {
  if (fallback && !has(key)) return *fallback;
  const std::string given = text(key);
  const std::vector<double> values = reals(key);
  if (values.size() != 1) fail("{} must be one number; got {}", key, quote(given));
  return values.front();
}

bool SettingReader::flag(const std::string& key, bool fallback) {
  const std::string given = lower_case(text(key, fallback ? "1" : "0"));
  if (given != "true" && given != "1" && given != "false" && given != "0")
    fail("{} must be true or false; got {}", key, quote(given));
  return given == "true" || given == "1";
}

size_t SettingReader::choice(const std::string& key, const std::vector<std::string>& choices) {
  const std::string given = text(key, choices.front());
  const auto found = std::find(choices.begin(), choices.end(), given);
  if (found == choices.end())
    fail("{} must be one of {}; got {}", key, join(choices, ", "), quote(given));
  return found - choices.begin();
}

std::vector<double> SettingReader::reals(const std::string& key) {
  std::vector<double> values;
  for (const std::string& item : split(text(key, ""), ',')) {
    values.push_back(parse_number(trim(item)).value_or(NAN));
    if (!(std::fabs(values.back()) < 1e30))
      fail("{} holds {}, not a finite number", key, quote(item));
  }
  return values;
}

std::vector<int64_t> SettingReader::integers(const std::string& key, int64_t low, int64_t high) {
  std::vector<int64_t> values;
  for (const std::string& item : split(text(key, ""), ',')) {
    values.push_back(parse_integer(trim(item)).value_or(low - 1));
    if (values.back() < low || values.back() > high)
      fail("{} holds {}, not a whole number from {} to {}", key, quote(item), low, high);
  }
  return values;
}

void SettingReader::refuse_unknown() const {
  for (const auto& [key, value] : texts_) {
    if (asked_.contains(key)) continue;
    fail("it has no setting {}{}", quote(key),
         asked_.empty() ? "" : "; " + suggest(key, {asked_.begin(), asked_.end()}));
  }
}

}  // namespace gradfold
