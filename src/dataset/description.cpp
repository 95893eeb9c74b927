#include "dataset/description.h"

#include <optional>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "table/saved_index.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kByteCategories = 255;
constexpr size_t kMostCategories = 65535;
constexpr size_t kFewestCategoryRows = 10;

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
                                           const FitSpec& options, const TargetColumns& target,
                                           bool notes = true) {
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
    if (notes)
      note(context, fmt::format("column {} is a saved row index, so it is not a feature",
                                quote(names[column])));
  }
  std::optional<bool> zero_as_missing;
  if (options.trees.zero_as_missing.is_set()) zero_as_missing = *options.trees.zero_as_missing;
  std::vector<FeatureColumn> features;
  for (size_t column = 0; column < names.size(); ++column) {
    if (!unused[column])
      features.push_back({column, categorical[column], bag[column], zero_as_missing});
  }
  if (features.empty())
    fail("{} has no column to learn from besides the target", describe_table(table));
  return features;
}

TargetColumns choose_targets(const Table& table, const FitSpec& options,
                             const std::vector<std::string>& usual) {
  TargetColumns columns = find_target_columns(table, options, usual, has_queries(table));
  if (!options.columns.time.is_set()) return columns;
  const size_t time = require_name(table.names(), *options.columns.time, "time");
  if (std::ranges::count(columns.targets, time) > 0)
    fail_usage("time names the target; name a column that is known when a row is predicted");
  columns.time = time;
  columns.time_is_feature = column_at(table, time).traits.origin != ColumnTraits::Origin::kArgument;
  return columns;
}

// Text that is not declared categorical may also be Python's booleans, which are not strings.
bool holds_strings(const Column& column) {
  const auto is_number = [](const std::string& label) { return parse_number(label).has_value(); };
  return column.traits.has_text_labels ||
         (column.type() == ColumnType::kText && std::ranges::any_of(column.labels(), is_number));
}

}  // namespace

Selection::Selection(const Context& context, const Table& table, const FitSpec& options,
                     const std::vector<std::string>& usual_targets)
    : columns(choose_targets(table, options, usual_targets)),
      features(choose_features(context, table, options, columns)),
      rows(usable_rows(context, table, columns)),
      workers(workers_of(context, table, rows)) {
  mark_long_codes(table, rows, workers, features);
}

Schema reading_schema(const Context& context, const Table& table, const FitSpec& options) {
  const auto field_of = [](const Column& column, FieldType type) {
    Field field{.name = column.name(), .type = type, .notation = column.traits.notation};
    std::ranges::copy_if(column.labels(), std::back_inserter(field.labels), spells_missing);
    return field;
  };
  const TargetColumns columns = choose_targets(table, options, {});
  const Column& target = column_at(table, columns.targets.front());
  Schema schema{{},
                field_of(target, target.has_labels() ? FieldType::kCategory : FieldType::kNumber)};
  if (columns.targets.size() > 1) {
    for (const size_t index : columns.targets)
      schema.targets.push_back(column_at(table, index).name());
  }
  const RowSet rows = owned_rows(table);
  const Workers workers = workers_of(context, table, rows);
  for (const FeatureColumn& feature : choose_features(context, table, options, columns, false)) {
    const Column& column = column_at(table, feature.index);
    schema.features.push_back(field_of(column, infer_field(column, rows, workers).type));
  }
  return schema;
}

std::optional<std::vector<std::string>> ordered_levels(const Column& column, const RowSet& rows,
                                                       const Workers& workers) {
  const bool has_say = rows.size() > 0;
  if (workers.any(has_say && !column.traits.ordered)) return std::nullopt;
  if (workers.is_alone()) return column.labels();
  Packet own;
  for (size_t code = 0; has_say && code < column.labels().size(); ++code)
    own.put_all(column.labels()[code]);
  std::vector<std::string> agreed;
  for (Packet& packet : all_gather(workers.context(), std::move(own))) {
    std::vector<std::string> levels;
    while (!packet.is_empty()) levels.push_back(packet.take_all<std::string>());
    if (!agreed.empty() && !levels.empty() && levels != agreed) {
      fail("the ordered column {} has other levels in some partitions; give all the same ones",
           quote(column.name()));
    }
    if (!levels.empty()) agreed = std::move(levels);
  }
  return agreed;
}

std::vector<std::string> commonest_labels(LabelCounts counted, size_t fewest_rows, size_t most) {
  std::erase_if(counted, [&](const auto& label) { return label.second < fewest_rows; });
  std::sort(counted.begin(), counted.end());
  if (counted.size() > most) {
    std::stable_sort(counted.begin(), counted.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    counted.resize(most);
    std::sort(counted.begin(), counted.end());
  }
  std::vector<std::string> labels;
  labels.reserve(counted.size());
  for (auto& [label, count] : counted) labels.push_back(std::move(label));
  return labels;
}

std::vector<std::string> coded_labels(const Column& column, const RowSet& rows,
                                      const Workers& workers) {
  // Beyond one byte's worth, categories too rare to learn from share the missing bin.
  LabelCounts counted = count_labels(column, rows, workers);
  const size_t fewest_rows = counted.size() > kByteCategories ? kFewestCategoryRows : 1;
  return commonest_labels(std::move(counted), fewest_rows, kMostCategories);
}

Schema choose_tree_schema(const Context& context, const Table& table,
                          const std::vector<FeatureColumn>& columns, const RowSet& rows,
                          const Workers& workers) {
  Schema schema{.features = std::vector<Field>(columns.size()),
                .target = {},
                .sparse_width = sparse_width(table),
                .float_edges = true};
  for_each_feature(context, workers, columns.size(), [&](Range slice, size_t) {
    for (size_t feature = slice.begin; feature < slice.end; ++feature) {
      const Column& column = column_at(table, columns[feature].index);
      const bool is_named_categorical = columns[feature].categorical;
      Field& field = schema.features[feature] = is_named_categorical
                                                    ? Field{column.name(), FieldType::kCategory}
                                                    : infer_field(column, rows, workers);
      field.notation = column.traits.notation;
      if (field.type == FieldType::kNumber && columns[feature].zero_as_missing.value_or(false))
        field.foreign.missing = kZeros;
      if (!field.is_categorical()) continue;
      field.labels_are_text = workers.any(holds_strings(column));
      auto levels = is_named_categorical ? std::nullopt : ordered_levels(column, rows, workers);
      field.ordered = levels.has_value();
      field.labels = levels ? std::move(*levels) : coded_labels(column, rows, workers);
    }
  });
  return schema;
}

std::vector<bool> unsplittable_features(const Schema& schema) {
  std::vector<bool> marks(schema.features.size());
  for (size_t feature = 0; feature < marks.size(); ++feature)
    marks[feature] = code_count(schema.features[feature]) > kMostCategories;
  for (const Derived& derived : schema.derived) {
    if (!derived.is_of_time()) marks[derived.source] = true;
  }
  return marks;
}

}  // namespace gradfold
