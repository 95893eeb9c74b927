#include "train/trees/tree_schema.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "dataset/description.h"
#include "table/imported_codes.h"
#include "table/label_matcher.h"
#include "table/table_access.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

std::vector<std::string> known_labels(const Field& field) {
  std::vector<std::string> known = field.labels;
  std::erase(known, "");
  return known;
}

// The column's levels, which must hold the known ones in their order.
std::vector<std::string> wider_levels(const Field& field, const Column& column,
                                      const LabelledRows& set, const std::string& unknown) {
  const std::vector<std::string> known = known_labels(field);
  std::vector<std::string> levels =
      ordered_levels(column, set.rows, set.targets.workers).value_or(std::vector<std::string>());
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

// For a feature that an imported model knows by codes alone: the codes that these labels give.
std::vector<std::string> codes_among(const std::vector<std::string>& labels, const Field& field,
                                     const Column& column, const Workers& workers) {
  const bool by_position = field.foreign.takes_frame_codes &&
                           column.traits.container == ColumnTraits::Container::kPandasCategorical;
  const size_t levels = workers.largest(by_position ? column.labels().size() : 0);
  std::set<int64_t> codes;
  for (size_t code = 0; code < levels; ++code) codes.insert(static_cast<int64_t>(code));
  for (size_t index = 0; levels == 0 && index < labels.size(); ++index) {
    if (const double value = label_value(labels[index]); value >= 0 && value <= INT32_MAX)
      codes.insert(static_cast<int64_t>(value));
  }
  std::vector<std::string> texts;
  texts.reserve(codes.size());
  for (const int64_t code : codes) texts.push_back(std::to_string(code));
  return texts;
}

// Whether the column holds another library's codes, where the imported feature has labels.
bool holds_codes(const Field& field, const Column& column, const Workers& workers) {
  if (!field.has_own_labels() || workers.any(column.has_labels())) return false;
  return field.foreign.numbers_are_codes || field.foreign.labels_may_move ||
         (field.foreign.library != Library::kNone &&
          workers.any(column.traits.container == ColumnTraits::Container::kMatrix ||
                      column.stored_rows()));
}

// Makes zeros missing, or not, in every numeric feature. Throws if an old tree would then predict
// otherwise.
void follow_zero_as_missing(bool is_missing, ModelParts& start) {
  std::vector<bool> tells_apart(start.schema.features.size() + start.schema.derived.size());
  for (const Tree& tree : start.forest.trees) {
    for (const Node& node : tree.nodes) {
      if (!tree.linear.empty() || (node.threshold >= 0) != node.missing_left)
        tells_apart[node.feature] = true;
    }
  }
  for (size_t feature = 0; feature < start.schema.features.size(); ++feature) {
    Field& field = start.schema.features[feature];
    std::optional<Interval>& missing = field.foreign.missing;
    if (field.type != FieldType::kNumber || (missing && missing->holds(0)) == is_missing) continue;
    if (tells_apart[feature] || (missing && is_missing)) {
      fail_usage(
          "zero_as_missing is {}, but the model to start from {} 0 in {} as missing; leave the "
          "option out, or train from the start",
          is_missing, is_missing ? "does not read" : "reads", quote(field.name));
    }
    missing = is_missing ? std::optional(kZeros) : std::nullopt;
  }
}

}  // namespace

void admit_new_columns(const Problem& problem, ModelParts& start) {
  Schema& schema = start.schema;
  if (schema.sparse_width == 0) return;
  const auto position_of = [](const Field& field) {
    return parse_integer(field.name).value_or(-1);
  };
  std::map<int64_t, Field> by_position;
  for (const Field& field : schema.features) by_position.emplace(position_of(field), field);
  for (const FeatureColumn& feature : problem.features) {
    const Field field{column_at(*problem.training.table, feature.index).name()};
    if (position_of(field) >= 0) by_position.emplace(position_of(field), field);
  }
  std::vector<Field> features;
  features.reserve(by_position.size());
  for (auto& [position, field] : by_position) features.push_back(std::move(field));
  const auto new_index = [&](size_t old) {
    if (old >= schema.features.size()) return old - schema.features.size() + features.size();
    const int64_t position = position_of(schema.features[old]);
    return static_cast<size_t>(std::ranges::lower_bound(features, position, {}, position_of) -
                               features.begin());
  };
  for (Tree& tree : start.forest.trees) {
    for (Node& node : tree.nodes) node.feature = static_cast<uint32_t>(new_index(node.feature));
    for (LinearLeaf& leaf : tree.linear) {
      for (uint32_t& feature : leaf.features) feature = static_cast<uint32_t>(new_index(feature));
    }
  }
  for (Derived& derived : schema.derived) derived.source = new_index(derived.source);
  schema.sparse_width = std::max<size_t>(schema.sparse_width, position_of(features.back()) + 1);
  schema.features = std::move(features);
}

std::vector<bool> admit_new_labels(const Problem& problem, ModelParts& start) {
  if (const std::optional<bool> is_missing = problem.features.front().zero_as_missing)
    follow_zero_as_missing(*is_missing, start);
  const LabelledRows& set = problem.training;
  const Workers& workers = set.targets.workers;
  const std::vector<size_t> columns = match_columns(
      start.schema, set.table->names(), describe_table(*set.table), set.columns.indices());
  std::vector<bool> gained(columns.size());
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    Field& field = start.schema.features[feature];
    const Column& column = column_at(*set.table, columns[feature]);
    const bool is_imported = field.foreign != ForeignRules();
    if (field.type != FieldType::kCategory || field.vocabulary ||
        holds_codes(field, column, workers))
      continue;
    std::vector<std::string> present = coded_labels(column, set.rows, workers);
    if (field.foreign.labels_are_codes) {
      present = codes_among(present, field, column, workers);
    } else if (is_imported && workers.is_alone()) {
      field.labels = recalled_labels(field, column);
    }
    const std::vector<std::string> unknown = unknown_among(field.labels, std::move(present));
    // Numbers where the model knows text are not new categories, and reading them says so.
    const auto is_number = [](const std::string& label) { return !std::isnan(label_value(label)); };
    const std::vector<std::string> known = known_labels(field);
    if (unknown.empty() ||
        (!known.empty() && std::ranges::none_of(known, is_number) &&
         !workers.any(column.has_labels())) ||
        (field.foreign.numbers_are_codes && std::ranges::all_of(unknown, is_number)))
      continue;
    std::vector<std::string> labels = is_imported ? field.labels : known;
    labels.insert(labels.end(), unknown.begin(), unknown.end());
    if (field.ordered) {
      labels = wider_levels(field, column, set, unknown.front());
    } else if (!is_imported) {  // an import keeps its order, since users may pass its codes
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
