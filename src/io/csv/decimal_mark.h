#pragma once

#include <span>

#include "io/csv/csv_columns.h"

namespace gradfold {

// '.' or ',', from the first numbers that can be read only one way. Throws if the only numbers
// with a mark can be read both ways: 1,234, or 1.234 in a column with 950.
// Where the numbers do not tell, it is `usual`, unless that is 0.
char detect_decimal_mark(std::span<const CsvPart> parts, const std::vector<std::string>& names,
                         const std::vector<Reading>& readings, const Workers& workers, char usual);

}  // namespace gradfold
