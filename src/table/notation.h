#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/dates.h"

namespace gradfold {

// How a column's values were written, as far as a few of them alone might not show it. A model
// keeps this, to read new cells as it read the old ones.
struct Notation {
  char decimal = 0;  // '.' or ','; 0 if the numbers were plain ones with a point
  DateOrder order = DateOrder::kUnknown;
  std::string unit = {};
  std::vector<std::string> missing = {};  // what the option `na` listed
  std::string encoding = {};  // what the option of that name said, if the column is not all ASCII

  bool operator==(const Notation&) const = default;
};

// Those of the words that are numbers.
std::vector<double> numbers_among(const std::vector<std::string>& words);

// Whether `text` is one of the words, or another spelling of one that is a number.
bool is_listed(const std::vector<std::string>& words, std::string_view text, char decimal);

// Whether a number that is written with the unit `written` means what one with `trained` meant.
bool fits_unit(std::string_view trained, std::string_view written, double value);

}  // namespace gradfold
