#pragma once

#include <span>

#include "io/csv/csv_columns.h"

namespace gradfold {

// Returns '.' or ',' by the first numbers that read only one way; or else `usual`, unless it is 0.
// Throws if all marks can be read both ways: 1,234, or 1.234 in a column with 950.
char detect_decimal_mark(std::span<const CsvPart> parts, const std::vector<std::string>& names,
                         const std::vector<Reading>& readings, const Workers& workers, char usual);

}  // namespace gradfold
