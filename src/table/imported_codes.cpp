#include "table/imported_codes.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/text.h"
#include "table/label_matcher.h"

namespace gradfold {
namespace {

bool is_frame_categorical(const Column& column) {
  return column.traits.container == ColumnTraits::Container::kPandasCategorical;
}

bool spells_only_numbers(const Column& column) {
  return std::ranges::all_of(column.labels(), [](const std::string& label) {
    return label.empty() || parse_number(label);
  });
}

// The library's code for each of the column's labels, when the model's file lists its labels.
LabelReading codes_in_list(const Column& column, const Field& listed) {
  const std::vector<std::string> known = recalled_labels(listed, column);
  const bool holds_codes = listed.foreign.numbers_are_codes && !is_frame_categorical(column) &&
                           spells_only_numbers(column);
  LabelMatcher matcher(known);
  LabelReading reading{{}, std::vector<bool>(column.labels().size())};
  for (const std::string& label : column.labels()) {
    const std::optional<size_t> code =
        label.empty() ? std::optional<size_t>(listed.foreign.empty_label) : matcher.find(label);
    reading.values.push_back(holds_codes ? parse_number(label).value_or(kMissing)
                             : code      ? static_cast<double>(*code)
                                         : kMissing);
  }
  return reading;
}

// The library's code for each of the column's labels, when the model's file lists none.
LabelReading codes_without_list(const Column& column, const Field& field, size_t fewest_levels) {
  const bool by_position = is_frame_categorical(column) && field.foreign.takes_frame_codes;
  const bool is_complete = column.labels().size() >= fewest_levels;
  LabelReading reading;
  reading.way_out =
      by_position ? "the model's file has no labels for it, and it lists too few categories to "
                    "give their codes; give it all the categories of the training data"
                  : "the model's file has no whole labels for it; pass the numbers or category "
                    "codes that the model was trained on";
  for (const std::string& label : column.labels()) {
    const auto position = static_cast<double>(reading.values.size());
    const double value = by_position ? position : label_value(label);
    reading.values.push_back(value);
    // A categorical's labels are not its codes, and it is not known which were trained on.
    const bool is_unclear = is_frame_categorical(column) && !field.is_categorical();
    reading.refused.push_back(by_position ? !is_complete
                                          : std::isnan(value) || (is_unclear && value != position));
  }
  return reading;
}

}  // namespace

ImportedCodes::ImportedCodes(const Field& field)
    : rules_(field.foreign),
      is_categorical_(field.is_categorical()),
      labels_(static_cast<double>(field.labels.size())),
      stray_(field.has_code_for_others() ? labels_ : kMissing) {
  for (size_t code = 0; rules_.labels_are_codes && code < field.labels.size(); ++code) {
    if (const std::optional<int64_t> own = parse_integer(field.labels[code]))
      places_.emplace_back(*own, code);
  }
  std::ranges::sort(places_);
}

double ImportedCodes::operator()(double given) const {
  if (std::isnan(given) || (rules_.missing && rules_.missing->holds(given))) return kMissing;
  if (!is_categorical_) return given;
  if (rules_.library == Library::kXgboost ? given < 0 : given <= -1) return stray_;
  const double code = std::floor(std::fabs(given));
  if (!rules_.labels_are_codes) return code < labels_ ? code : stray_;
  const auto found = std::ranges::lower_bound(places_, std::pair(code, 0.0));
  return found != places_.end() && found->first == code ? found->second : stray_;
}

size_t ImportedCodes::fewest_levels() const {
  return places_.empty() ? 0 : static_cast<size_t>(std::max(places_.back().first, 0.0)) + 1;
}

LabelReading read_imported_labels(const Column& column, const Field& field, const Field* listed) {
  const ImportedCodes codes(field);
  LabelReading reading = listed != nullptr
                             ? codes_in_list(column, *listed)
                             : codes_without_list(column, field, codes.fewest_levels());
  for (double& value : reading.values) value = codes(value);
  return reading;
}

std::vector<std::string> recalled_labels(const Field& field, const Column& column) {
  if (!is_frame_categorical(column) || column.labels().size() < field.labels.size())
    return field.labels;
  const std::span offered = std::span(column.labels()).first(field.labels.size());
  const auto agrees = [](const std::string& known, const std::string& label) {
    return known.empty() || known == label;
  };
  const bool fits = std::ranges::equal(field.labels, offered, agrees) &&
                    (!field.foreign.empty_label || offered[*field.foreign.empty_label].empty());
  return fits ? std::vector(offered.begin(), offered.end()) : field.labels;
}

std::vector<const Field*> listed_fields(const std::vector<Field>& features,
                                        const std::vector<const Column*>& columns) {
  std::vector<const Field*> listed(features.size());
  std::vector<const Field*> lists;
  std::vector<size_t> categoricals;
  bool may_move = false;
  for (size_t feature = 0; feature < features.size(); ++feature) {
    const Field& field = features[feature];
    if (field.has_own_labels()) lists.push_back(listed[feature] = &field);
    if (is_frame_categorical(*columns[feature])) categoricals.push_back(feature);
    may_move = may_move || field.foreign.labels_may_move;
  }
  if (!may_move || categoricals.size() != lists.size()) return listed;
  std::ranges::fill(listed, nullptr);
  for (size_t index = 0; index < lists.size(); ++index) listed[categoricals[index]] = lists[index];
  return listed;
}

}  // namespace gradfold
