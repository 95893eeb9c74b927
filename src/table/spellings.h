// How missing values, booleans and numbers are spelled in text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

// Whether the text means missing in any column, as "", "NA", "null" and "?" do.
bool spells_missing(std::string_view text);

// Also accepts "None", "-" and the like, which are ordinary labels in a column of text.
bool spells_missing_number(std::string_view text);
// What that accepts, with letters in one case.
std::vector<std::string> missing_number_words();

// 1 or 0 for "true" or "false" in any case.
std::optional<double> parse_boolean(std::string_view text);

// Also accepts "yes", "no", "y", "n", "t" and "f", which may well be ordinary labels.
std::optional<double> parse_answer(std::string_view text);

struct Amount {
  double value = 0;
  std::string_view unit;  // a currency's sign, "%", or a word after a space; or empty
};

bool is_currency(std::string_view unit);

// A number as people write it: "1,234.5", "12 000", "$3", "40%" (0.4), "(7)", "7-" or "2 kg".
// `decimal` is '.' or ',', and the other may group thousands.
std::optional<Amount> parse_amount(std::string_view text, char decimal);

}  // namespace gradfold
