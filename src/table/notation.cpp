#include "table/notation.h"

#include <algorithm>

#include "core/text.h"
#include "core/unicode.h"

namespace gradfold {

std::vector<double> numbers_among(const std::vector<std::string>& words) {
  std::vector<double> numbers;
  for (const std::string& word : words) {
    if (const std::optional<double> number = parse_number(word)) numbers.push_back(*number);
  }
  return numbers;
}

bool is_listed(const std::vector<std::string>& words, std::string_view text, char decimal) {
  if (words.empty()) return false;
  const std::optional<double> number = parse_number(text, decimal == ',' ? ',' : '.');
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word == text || (number && number == parse_number(word));
  });
}

bool fits_unit(std::string_view trained, std::string_view written, double value) {
  // A bare 40 among percentages could be 40% or 4000%.
  if (written.empty()) return trained != "%" || value == 0;
  return trained.empty() || composed(written) == composed(trained);
}

}  // namespace gradfold
