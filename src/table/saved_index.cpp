#include "table/saved_index.h"

#include <cmath>

#include "table/schema.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

bool is_declared_index(const Column& column) {
  return column.traits.origin == ColumnTraits::Origin::kRowIndex ||
         column.name().starts_with("__index_level_") || column.name() == "__null_dask_index__";
}

// pandas calls a nameless column "Unnamed: 0" when it reads one, and may save it so.
bool has_no_name(const Column& column) {
  return column.traits.origin == ColumnTraits::Origin::kUnnamed ||
         column.name().starts_with("Unnamed: ");
}

// An index has only whole numbers or labels, and none is missing. Its values mostly differ; or,
// where frames or partitions were joined, they mostly rise from one row to the next.
bool tells_rows_apart(const Column& column, const RowSet& rows, const Workers& workers) {
  if (workers.any(column.type() > ColumnType::kCategory || column.stored_rows())) return false;
  std::vector<double> values(rows.size());
  rows.read(column, 0, values);
  values = workers.gather(values);
  const bool is_number = !workers.any(rows.size() > 0 && column.type() != ColumnType::kNumber);
  size_t rises = 0;
  for (size_t row = 0; row < values.size(); ++row) {
    if (std::isnan(values[row]) || (is_number && values[row] != std::floor(values[row])))
      return false;
    rises += is_number && row > 0 && values[row] > values[row - 1] ? 1 : 0;
  }
  return 10 * rises > 8 * values.size() ||
         2 * count_labels(column, rows, workers).size() > values.size();
}

}  // namespace

std::vector<size_t> saved_index_columns(const Context& context, const Table& table) {
  size_t levels = 0;
  while (levels < column_count(table) && has_no_name(column_at(table, levels))) ++levels;
  if (levels > 0) {
    const RowSet rows = owned_rows(table);
    const Workers workers = workers_of(context, table, rows);
    // The outer levels of an index repeat, so its innermost decides.
    while (levels > 0 && !tells_rows_apart(column_at(table, levels - 1), rows, workers)) --levels;
  }
  std::vector<size_t> columns;
  for (size_t column = 0; column < column_count(table); ++column) {
    if (column < levels || is_declared_index(column_at(table, column))) columns.push_back(column);
  }
  return columns;
}

}  // namespace gradfold
