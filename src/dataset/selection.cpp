#include "dataset/selection.h"

#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "table/saved_index.h"

namespace gradfold {
namespace {

// Whole numbers past 2^53 that repeat would run together as doubles, so they are categories.
void mark_long_codes(const Table& table, const RowSet& rows, const Workers& workers,
                     std::vector<FeatureColumn>& features) {
  std::vector<size_t> suspects;
  for (size_t feature = 0; feature < features.size(); ++feature) {
    if (column_at(table, features[feature].index).has_long_integers()) suspects.push_back(feature);
  }
  suspects = workers.pool(std::move(suspects));
  for (const size_t feature : std::set(suspects.begin(), suspects.end())) {
    if (holds_long_codes(column_at(table, features[feature].index), rows, workers))
      features[feature].categorical = true;
  }
}

std::vector<FeatureColumn> choose_features(const Context& context, const Table& table,
                                           const FitSpec& options, const TargetColumns& target) {
  const std::vector<std::string> names = table.names();
  const auto named_in = [&](const TextList& list, const char* option) {
    std::vector<bool> named(names.size());
    for (const std::string& name : list) named[require_name(names, name, option)] = true;
    return named;
  };
  std::vector<bool> unused = named_in(options.columns.drop, "drop");
  const std::vector<bool> categorical = named_in(options.columns.categorical, "categorical");
  const std::vector<bool> bag = named_in(options.net.bag, "bag");
  for (const size_t column : target.indices()) unused[column] = true;
  for (const size_t column : saved_index_columns(context, table)) {
    if (unused[column] || categorical[column] || bag[column]) continue;
    unused[column] = true;
    note(context, fmt::format("column {} is a saved row index, so it is not a feature",
                              quote(names[column])));
  }
  std::vector<FeatureColumn> features;
  for (size_t column = 0; column < names.size(); ++column) {
    if (!unused[column]) features.push_back({column, categorical[column], bag[column]});
  }
  if (features.empty())
    fail("{} has no column to learn from besides the target", describe_table(table));
  return features;
}

}  // namespace

Selection::Selection(const Context& context, const Table& table, const FitSpec& options,
                     const std::vector<std::string>& usual_targets)
    : columns(find_target_columns(table, options, usual_targets,
                                  has_queries(table) || *options.loss.objective == "lambdarank")),
      features(choose_features(context, table, options, columns)),
      rows(usable_rows(context, table, columns)),
      workers(workers_of(context, table, rows)) {
  mark_long_codes(table, rows, workers, features);
}

}  // namespace gradfold
