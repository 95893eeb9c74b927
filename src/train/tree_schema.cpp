#include "train/tree_schema.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "data/label_matcher.h"
#include "trees/binning.h"
#include "trees/forest_labels.h"

namespace gradfold {
namespace {

// From the lowest to the highest, if the column is ordered, and alike on every worker with rows.
std::optional<std::vector<std::string>> levels_of(const Column& column, const LabelledRows& set) {
  const Share& share = set.targets.share;
  const bool has_say = set.rows.size() > 0;
  if (share.any(has_say && !column.traits.ordered)) return std::nullopt;
  if (share.is_whole()) return column.labels();
  Packet own;
  for (size_t code = 0; has_say && code < column.labels().size(); ++code)
    own.put_all(column.labels()[code]);
  std::vector<std::string> agreed;
  for (Packet& packet : all_gather(share.context(), std::move(own))) {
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

std::vector<std::string> known_labels(const Field& field) {
  std::vector<std::string> known = field.labels;
  std::erase(known, "");
  return known;
}

// The column's levels, which must hold the known ones in their order.
std::vector<std::string> wider_levels(const Field& field, const Column& column,
                                      const LabelledRows& set, const std::string& unknown) {
  const std::vector<std::string> known = known_labels(field);
  std::vector<std::string> levels = levels_of(column, set).value_or(std::vector<std::string>());
  size_t found = 0;
  for (const std::string& level : levels) found += found < known.size() && level == known[found];
  if (levels.empty() || found < known.size()) {
    fail(
        "column {} has {}, which has no place in the order that the model knows; pass an ordered "
        "categorical that lists the old levels and the new",
        quote(column.name()), quote(unknown));
  }
  return levels;
}

}  // namespace

Schema choose_schema(const Context& context, const Problem& problem) {
  const LabelledRows& set = problem.training;
  Schema schema{
      .features = choose_fields(context, *set.table, problem.features, set.rows, set.targets.share),
      .target = problem.task.target,
      .targets = problem.task.targets,
      .sparse_width = sparse_width(*set.table)};
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const Column& column = column_at(*set.table, problem.features[feature].index);
    Field& field = schema.features[feature];
    field.notation = column.traits.notation;
    if (!field.is_categorical() || problem.features[feature].categorical) continue;
    if (std::optional<std::vector<std::string>> levels = levels_of(column, set)) {
      field.labels = std::move(*levels);
      field.ordered = true;
    }
  }
  return schema;
}

std::vector<bool> admit_new_labels(const Context& context, const Problem& problem,
                                   ModelParts& start) {
  const LabelledRows& set = problem.training;
  const Share& share = set.targets.share;
  const std::vector<size_t> columns = match_columns(
      start.schema, set.table->names(), describe_table(*set.table), set.columns.indices());
  std::vector<bool> gained(columns.size());
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    Field& field = start.schema.features[feature];
    const Column& column = column_at(*set.table, columns[feature]);
    const bool is_imported = field.foreign != ForeignRules();
    if (field.type != FieldType::kCategory ||
        (field.foreign.numbers_are_codes && !share.any(column.has_labels())))
      continue;
    const std::vector<std::string> unknown = unknown_among(
        field.labels,
        choose_fields(context, *set.table, {{columns[feature], true}}, set.rows, share)[0].labels);
    // Numbers where the model knows text are not new categories, and reading them says so.
    const auto is_number = [](const std::string& label) { return !std::isnan(label_value(label)); };
    const std::vector<std::string> known = known_labels(field);
    if (unknown.empty() || (!known.empty() && std::ranges::none_of(known, is_number) &&
                            !share.any(column.has_labels())))
      continue;
    std::vector<std::string> labels = known;
    labels.insert(labels.end(), unknown.begin(), unknown.end());
    if (field.ordered) {
      labels = wider_levels(field, column, set, unknown.front());
    } else if (!is_imported) {  // whose codes its users may pass
      std::ranges::sort(labels);
    }
    relabel(start.schema, start.forest, feature, std::move(labels));
    gained[feature] = true;
  }
  return gained;
}

std::vector<std::string> offsets_to_remember(const LabelledRows& training) {
  std::vector<std::string> names;
  for (const size_t index : training.columns.offsets) {
    const Column& column = column_at(*training.table, index);
    if (column.traits.origin == ColumnTraits::Origin::kArgument) return {};
    names.push_back(column.name());
  }
  return names;
}

}  // namespace gradfold
