#include "model/offsets.h"

#include "core/fail.h"
#include "core/text.h"
#include "table/table_access.h"

namespace gradfold {

Model with_offsets(const Model& model, const FitSpec& options) {
  if (!options.columns.init_score.is_set()) return model;
  ModelParts parts = static_cast<const ModelParts&>(state_of(model));
  parts.schema.offsets = offset_names(options.columns);
  const size_t count = parts.schema.offsets.size();
  if (count > 0 && count != parts.scores()) {
    fail_usage("init_score has {}, but needs one for each of the model's {}",
               count_of(count, "column"), count_of(parts.scores(), "raw score"));
  }
  if (parts.schema.offsets.empty() != state_of(model).schema.offsets.empty()) parts.errors = {};
  return make_model(std::move(parts));
}

std::vector<size_t> offset_columns(const Schema& schema, const Table& table) {
  std::vector<size_t> columns;
  if (schema.offsets.empty()) return columns;
  const std::vector<std::string> names = table.names();
  for (const std::string& name : schema.offsets) {
    const std::optional<size_t> column = find_name(names, name);
    if (!column) {
      fail(
          "{} has no column {}, which the model adds to its scores; add it, or pass --init-score "
          "with another column, or with none to leave it out",
          describe_table(table), quote(name));
    }
    columns.push_back(*column);
  }
  return columns;
}

std::vector<double> read_offsets(const Schema& schema, const Table& table) {
  return read_finite(table, offset_columns(schema, table), RowSet(table.rows()));
}

}  // namespace gradfold
