// What a model knows of its columns, and how it reads them from any table.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/workers.h"
#include "table/column.h"
#include "table/derived.h"
#include "table/foreign_rules.h"
#include "table/words.h"

namespace gradfold {

enum class FieldType { kNumber, kBoolean, kTimestamp, kCategory, kBag, kImage };

inline constexpr std::array<std::string_view, 6> kFieldTypeNames{"number",   "boolean", "timestamp",
                                                                 "category", "bag",     "image"};

inline std::string_view field_type_name(FieldType type) {
  return kFieldTypeNames[static_cast<size_t>(type)];
}

// Field::foreign.missing for a feature that was trained with zero_as_missing, here or in LightGBM.
inline constexpr Interval kZeros{-kLightgbmZero, kLightgbmZero};

struct Field {
  std::string name;
  FieldType type = FieldType::kNumber;
  // A feature's categories, a bag's items or a target's classes, in code order. Classes may be of
  // any type. An empty one keeps the place of a label that the model has no use for.
  std::vector<std::string> labels = {};
  // The labels run from the lowest to the highest, and trees split on their codes as on numbers.
  bool ordered = false;
  // Exports cannot tell these two facts from the labels that are left: that the labels are strings
  // though they spell numbers, and that they are not their own codes though they are whole numbers.
  bool labels_are_text = false;
  bool codes_are_positions = false;
  ForeignRules foreign = {};

  std::string separator = {};                     // of a bag's items; empty for words
  Shape shape = {};                               // of an image
  std::shared_ptr<const Notation> notation = {};  // null if there was nothing to remember
  // Set for a column of text, which is a category with no labels: only its words' scores are used.
  std::shared_ptr<const Vocabulary> vocabulary = {};

  // Whether trees split the field by sets of codes, and not by a threshold.
  bool is_categorical() const { return type == FieldType::kCategory && !ordered; }
  bool has_own_labels() const { return type == FieldType::kCategory && !foreign.labels_are_codes; }
  // Whether the code labels.size() stands for values that have no label, and are not missing.
  bool has_code_for_others() const {
    return is_categorical() && (!foreign.unseen_is_missing || foreign.library == Library::kXgboost);
  }
  // The numbers that mean missing in a row of values and codes.
  std::vector<Interval> missing_numbers() const {
    std::vector<Interval> all;
    if (foreign.missing) all.push_back(*foreign.missing);
    if (!notation || type != FieldType::kNumber) return all;
    for (const double marker : numbers_among(notation->missing)) all.push_back({marker, marker});
    return all;
  }
};

// How many codes a categorical feature has; 0 for a numeric one.
inline size_t code_count(const Field& feature) {
  if (!feature.is_categorical()) return 0;
  return feature.labels.size() + (feature.has_code_for_others() ? 1 : 0);
}

// A column chosen as a feature, and how the user wants it read, whatever it holds.
struct FeatureColumn {
  size_t index = 0;
  bool categorical = false;
  bool bag = false;
  std::optional<bool> zero_as_missing = {};  // applies if it holds numbers
};

struct Schema {
  std::vector<Field> features;
  Field target;
  std::vector<std::string> targets = {};  // the targets' names, if there are several
  std::vector<Derived> derived = {};      // trees number these after the features
  // The names of the columns that are added to the scores, one for each score; or none.
  std::vector<std::string> offsets = {};
  // The width of the sparse matrix that the model was trained on, if its empty columns were left
  // out of the features, or else 0. The features are then named by their positions in it.
  size_t sparse_width = 0;
  // If set, trees split where rounding to float32 moves no value across, unless the data is finer
  // than that. If not, they split halfway between values.
  bool float_edges = false;

  // Whether training keeps to the rules of format version 1, as it must to go on from a model or a
  // checkpoint of that version, or from LightGBM's. Only those have edges halfway between values.
  bool trains_as_version_1() const { return !float_edges; }

  std::vector<std::string> feature_names() const;
  // The features, and then a numeric field for each that is derived.
  std::vector<Field> tree_features() const;
  size_t source_of(size_t tree_feature) const {
    return tree_feature < features.size() ? tree_feature
                                          : derived[tree_feature - features.size()].source;
  }
};

inline std::vector<std::string> target_names_of(const Field& target,
                                                const std::vector<std::string>& several) {
  return several.empty() ? std::vector{target.name} : several;
}

// Calls visit(value) for each of `rows` that is not missing. Between blocks, `enough` may stop it.
template <class Visit>
void for_each_present(const Column& column, const RowSet& rows, const Visit& visit,
                      const std::function<bool()>& enough = nullptr) {
  std::array<double, 1024> block;
  for (size_t first = 0; first < rows.size() && !(enough && enough()); first += block.size()) {
    const auto values = std::span(block).first(std::min(block.size(), rows.size() - first));
    rows.read(column, first, values);
    for (const double value : values) {
      if (!std::isnan(value)) visit(value);
    }
  }
}

// The notations of the features and the target. There are none if the schema is null.
std::vector<const Notation*> notations_of(const Schema* schema);

// The type that a column takes, given the rows in use. Text that spells only booleans or only
// dates takes that type. Labels are left empty.
Field infer_field(const Column& column, const RowSet& rows, const Workers& workers = {});

using LabelCounts = std::vector<std::pair<std::string, size_t>>;

// The distinct values of `rows` as text, with their row counts: labels in byte order, and numbers
// in numeric order. A label that occurs in several Unicode forms counts as the composed one.
LabelCounts count_labels(const Column& column, const RowSet& rows, const Workers& workers = {});

// Whether the column holds repeated codes, of which some would become equal as doubles.
bool holds_long_codes(const Column& column, const RowSet& rows, const Workers& workers);

// The column that holds each feature, as match_names finds it. If either side has only positions
// for names, and the counts agree, they match in order. The columns `set_aside`, such as the
// target, hold no feature. `source` names the table in errors.
std::vector<size_t> match_columns(const Schema& schema, const std::vector<std::string>& names,
                                  std::string_view source,
                                  const std::vector<size_t>& set_aside = {});

}  // namespace gradfold
