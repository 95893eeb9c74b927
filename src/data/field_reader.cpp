#include "data/field_reader.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/fail.h"
#include "core/text.h"
#include "data/dates.h"
#include "data/spellings.h"
#include "data/table_access.h"

namespace gradfold {
namespace {

std::optional<double> label_as_number(std::string_view label) {
  const std::optional<double> number = parse_number(label);
  return number ? number : parse_boolean(label);
}

std::optional<double> label_as(FieldType type, std::string_view label) {
  if (spells_missing_number(label)) return kMissing;
  if (type == FieldType::kTimestamp) return parse_timestamp(label);
  const std::optional<double> number = label_as_number(label);
  return number || type != FieldType::kBoolean ? number : parse_answer(label);
}

}  // namespace

FieldReader::FieldReader(const Table& table, size_t column, const Field& field)
    : table_(table),
      column_(column_at(table, column)),
      coded_(field.is_categorical() || !field.labels.empty()),
      type_(field.type),
      unseen_(field.unseen_is_missing ? kMissing : static_cast<double>(field.labels.size())) {
  if (!coded_) {
    if (column_.type() == ColumnType::kTimestamp && type_ != FieldType::kTimestamp) {
      fail("column {} of {} holds timestamps, but the model was trained on {}s",
           quote(column_.name()), describe_table(table), field_type_name(type_));
    }
    for (const std::string& label : column_.labels()) {
      const std::optional<double> value = label_as(type_, label);
      by_label_.push_back(value.value_or(kMissing));
      unreadable_.push_back(!value);
    }
    return;
  }

  // Labels match by their text, or else by their value, so that "1", "1.0" and 1 are one category.
  const auto value_of = [](std::string_view label) {
    const std::optional<double> number = label_as_number(label);
    return (number ? number : parse_timestamp(label)).value_or(kMissing);
  };
  std::unordered_map<std::string_view, double> codes_by_text;
  for (size_t index = 0; index < field.labels.size(); ++index) {
    const auto code = static_cast<double>(index);
    if (column_.has_labels()) codes_by_text.emplace(field.labels[index], code);
    const double value = value_of(field.labels[index]);
    if (!std::isnan(value)) codes_by_number_.emplace_back(value, code);
  }
  if (codes_by_number_.empty() && !column_.has_labels()) {
    for (size_t code = 0; code < field.labels.size() && field.numbers_are_codes; ++code) {
      codes_by_number_.emplace_back(code, code);
    }
    expects_text_ = !field.numbers_are_codes && !field.labels.empty();
  }
  std::sort(codes_by_number_.begin(), codes_by_number_.end());
  for (const std::string& label : column_.labels()) {
    const auto found = codes_by_text.find(label);
    const double value = found == codes_by_text.end() ? value_of(label) : kMissing;
    by_label_.push_back(found != codes_by_text.end() ? found->second
                        : std::isnan(value)          ? unseen_
                                                     : code_of_number(value));
  }
}

double FieldReader::code_of_number(double number) const {
  if (codes_by_number_.empty()) return unseen_;
  // A binary search whose steps are selects, since no branch on a row's category can be predicted.
  const std::pair<double, double>* found = codes_by_number_.data();
  for (size_t count = codes_by_number_.size(); count > 1; count -= count / 2)
    found += count / 2 * static_cast<size_t>(found[count / 2 - 1].first < number);
  return found->first == number ? found->second : unseen_;
}

void FieldReader::read(const RowSet& rows, size_t first, std::span<double> out) const {
  if (given_ != nullptr) {
    std::copy_n(given_ + first, out.size(), out.begin());
    return;
  }
  read_field(rows, first, out);
  for (size_t i = 0; derived_ != nullptr && i < out.size(); ++i) out[i] = derived_->of(out[i]);
}

void FieldReader::read_some(const RowSet& some, std::span<const uint32_t> places,
                            std::span<double> out) const {
  if (given_ == nullptr) return read(some, 0, out);
  for (size_t i = 0; i < out.size(); ++i) out[i] = given_[places[i]];
}

void FieldReader::read_stored(std::span<const uint32_t> positions, std::vector<uint32_t>& places,
                              std::vector<double>& values) const {
  const std::span<const uint32_t> rows = *column_.stored_rows();
  values.resize(rows.size());
  column_.read_stored(values);
  places.clear();
  for (size_t i = 0; i < rows.size() && rows[i] < positions.size(); ++i) {
    if (positions[rows[i]] == RowSet::kAbsent) continue;
    values[places.size()] = values[i];
    places.push_back(positions[rows[i]]);
  }
  values.resize(places.size());
}

void FieldReader::read_field(const RowSet& rows, size_t first, std::span<double> out) const {
  rows.read(column_, first, out);
  if (!coded_ && !column_.has_labels()) return;
  for (size_t i = 0; i < out.size(); ++i) {
    if (std::isnan(out[i])) continue;
    if (!column_.has_labels()) {
      if (expects_text_) {
        fail("{}: column {} holds the number {}, but the model knows its categories by their text",
             describe_row(table_, rows[first + i]), quote(column_.name()), out[i]);
      }
      out[i] = code_of_number(out[i]);
      continue;
    }
    const auto label = static_cast<size_t>(out[i]);
    if (!coded_ && unreadable_[label]) {
      fail("{}: column {} must hold {}s, but has {}; mend it or mark it as missing",
           describe_row(table_, rows[first + i]), quote(column_.name()), field_type_name(type_),
           quote(column_.labels()[label]));
    }
    out[i] = by_label_[label];
  }
}

std::vector<FieldReader> feature_readers(const Table& table, const Schema& schema,
                                         const std::vector<size_t>& set_aside) {
  const std::vector<size_t> columns =
      match_columns(schema, table.names(), describe_table(table), set_aside);
  std::vector<FieldReader> readers;
  readers.reserve(columns.size() + schema.derived.size());
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    readers.emplace_back(table, columns[feature], schema.features[feature]);
  }
  for (const Derived& derived : schema.derived)
    readers.emplace_back(readers[derived.source]).derive(derived);
  return readers;
}

}  // namespace gradfold
