#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/dates.h"

namespace gradfold {

// How a column's values were written. A few new rows might not show this, so a model keeps it, to
// read them as it read the old ones.
struct Notation {
  char decimal = 0;  // '.' or ','; 0 if the numbers were plain ones with a point
  DateOrder order = DateOrder::kUnknown;
  std::string unit = {};
  std::vector<std::string> missing = {};  // what the option `na` listed
  std::string encoding = {};              // the option `encoding`, if the column is not all ASCII

  bool operator==(const Notation&) const = default;
};

// The values of the words that spell numbers.
std::vector<double> numbers_among(const std::vector<std::string>& words);

// Whether `text` is one of the words, or another spelling of one that is a number.
bool is_listed(const std::vector<std::string>& words, std::string_view text, char decimal);

// Whether a value with the unit `written` may stand in a column that had the unit `trained`.
bool fits_unit(std::string_view trained, std::string_view written, double value);

}  // namespace gradfold
