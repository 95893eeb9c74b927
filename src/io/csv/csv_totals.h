#pragma once

#include <span>
#include <vector>

#include "io/csv/csv_columns.h"

namespace gradfold {

// The rows of totals in each file, as find_totals knows them. This comes before the columns have
// types, since such a row may have its label among numbers or dates.
std::vector<LabelUse> find_csv_totals(const Context& context, std::span<const CsvPart> parts,
                                      const CsvRules& rules, const RawTable& table);

}  // namespace gradfold
