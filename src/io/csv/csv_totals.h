#pragma once

#include <span>
#include <vector>

#include "io/csv/csv_columns.h"

namespace gradfold {

// Applies find_totals to each file. This must come before the columns get their types, since a row
// of totals may have its label in a column of numbers or dates.
std::vector<LabelUse> find_csv_totals(const Context& context, std::span<const CsvPart> parts,
                                      const CsvRules& rules, const RawTable& table);

}  // namespace gradfold
