// What the library does with a Table beyond its public face.
#pragma once

#include <string>
#include <vector>

#include "cluster/workers.h"
#include "gradfold/table.h"
#include "table/column.h"
#include "table/names.h"

namespace gradfold {

size_t column_count(const Table& table);
const Column& column_at(const Table& table, size_t index);

// Refuses a length or a name that does not fit the columns already there.
void add_columns(Table& table, std::vector<Column> columns);

void replace_column(Table& table, size_t index, Column column);

// Applies Column::with_missing to every column.
void mark_missing(Table& table, const std::vector<std::string>& words);

// The width of the sparse matrix that the table came from, if columns were left out, or else 0.
size_t sparse_width(const Table& table);

// Records that the table's next `rows` come from this file, where they start at `first_row`.
void add_file(Table& table, const std::string& path, size_t rows, size_t first_row = 0);

// The file or files that the table was read from, or "".
const std::string& table_file(const Table& table);

// Marks the table as distributed, and these rows as a part that this worker trains on. Parts must
// be added in their order; see Workers::Part.
void own_rows(Table& table, size_t order, Range rows);
bool is_distributed(const Table& table);
// The rows that this worker trains on: all of them, unless the table is distributed.
RowSet owned_rows(const Table& table);
// Where `rows`, a subset of the owned rows, lie among all workers'. This is a collective call.
Workers workers_of(const Context& context, const Table& table, const RowSet& rows);

// The column that the file's format makes the target, or "".
const std::string& usual_target(const Table& table);

// Whether the table was read from LibSVM with queries, and so has the column "qid".
bool has_queries(const Table& table);

// Splits the option `target` at its commas, unless the whole of it is a column's name.
std::vector<std::string> target_names(const std::vector<std::string>& names,
                                      const std::string& text);

// For messages: the file's name or "the table", and "row 3" as its owner would count it.
std::string describe_table(const Table& table);
std::string describe_row(const Table& table, size_t row);

}  // namespace gradfold
