// Rows that sum up other rows, known by their arithmetic and not by a label.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "table/column.h"

namespace gradfold {

// Totals come from spreadsheets and reports, so no more rows than this are searched for them.
inline constexpr size_t kMostRowsWithTotals = size_t{1} << 21;
// In more rows than this, only a grand total in the probed column starts a closer look.
inline constexpr size_t kMostRowsSearchedClosely = size_t{1} << 14;

// The rows, ascending, that hold the sums of the rest: the first; or the last, with any averages
// beside it; or subtotals that run to the end. The column `probe` suggests rows, and all `columns`
// then vote on them. read(index) gives a column, with NaN for what is not a number.
std::vector<size_t> find_totals(std::span<const double> probe, size_t columns,
                                const std::function<std::vector<double>(size_t)>& read);

// For each of `rows`, whether find_totals finds it, with a note if any is. The probe is the target,
// or else the last column of numbers. On a cluster it is a collective call.
std::vector<bool> mark_totals(const Context& context, const Table& table, const RowSet& rows,
                              size_t target);

std::string totals_note(size_t count, const std::string& first_place);

}  // namespace gradfold
