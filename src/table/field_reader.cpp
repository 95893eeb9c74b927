#include "table/field_reader.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/small_index.h"
#include "core/text.h"
#include "table/dates.h"
#include "table/label_matcher.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr double kRounded = -1;

// Parses a label as a value of this type, in the notation of the training file.
std::optional<double> label_as(FieldType type, std::string_view label, const Notation& notation) {
  if (spells_missing_number(label) || is_listed(notation.missing, label, notation.decimal))
    return kMissing;
  if (type == FieldType::kTimestamp) return parse_timestamp(label, notation.order);
  if (notation.decimal == 0 && notation.unit.empty()) {
    if (const std::optional<double> number = parse_number(label)) return number;
  } else if (const auto amount = parse_amount(label, notation.decimal == ',' ? ',' : '.')) {
    if (fits_unit(notation.unit, amount->unit, amount->value)) return amount->value;
  }
  return type == FieldType::kBoolean ? parse_answer(label) : parse_boolean(label);
}

bool is_coded(const Field& field) {
  return field.type == FieldType::kCategory || !field.labels.empty();
}

std::shared_ptr<const Column> exact_labels_for(const Column& column, const Field& field) {
  if (field.foreign.library != Library::kNone &&
      column.traits.container == ColumnTraits::Container::kPandasCategorical)
    return std::make_shared<const Column>(column.with_empty_label());
  std::optional<Column> exact = is_coded(field) ? column.exact_labels() : std::nullopt;
  return exact ? std::make_shared<const Column>(std::move(*exact)) : nullptr;
}

}  // namespace

FieldReader::FieldReader(const Table& table, size_t column, const Field& field, const Field* listed)
    : table_(table),
      exact_(exact_labels_for(column_at(table, column), field)),
      column_(exact_ ? *exact_ : column_at(table, column)),
      vocabulary_(field.vocabulary),
      coded_(is_coded(field)),
      ordered_(field.ordered),
      type_(field.type),
      unseen_(field.foreign.unseen_is_missing ? kMissing
                                              : static_cast<double>(field.labels.size())),
      unstored_is_missing_(field.foreign.library == Library::kXgboost && column_.stored_rows()) {
  // A column that was read in the field's notation has no markers left in it.
  const Notation* own = column_.traits.notation.get();
  if (field.notation && !column_.has_labels() &&
      (own == nullptr || own->missing != field.notation->missing))
    markers_ = numbers_among(field.notation->missing);
  if (field.foreign.library != Library::kNone) {
    prepare_imported(field, listed);
  } else {
    foreign_missing_ = field.foreign.missing;
    coded_ ? prepare_codes(field) : prepare_numbers(field);
  }
}

void FieldReader::prepare_imported(const Field& field, const Field* listed) {
  using enum ColumnTraits::Container;
  const ForeignRules& rules = field.foreign;
  if (!coded_ && column_.traits.container != kPandasCategorical) {
    foreign_missing_ = rules.missing;
    return prepare_numbers(field);
  }
  if (column_.has_labels()) {
    LabelReading reading = read_imported_labels(column_, field, listed);
    by_label_ = std::move(reading.values);
    unreadable_ = std::move(reading.refused);
    way_out_ = std::move(reading.way_out);
    return;
  }
  const ImportedCodes codes(field);
  if (listed == nullptr || rules.numbers_are_codes || column_.traits.container == kMatrix ||
      column_.stored_rows()) {
    imported_ = std::make_shared<const ImportedCodes>(codes);
    return;
  }
  // A named column of numbers holds labels, as a file's does.
  prepare_codes(field);
  for (auto& [label, code] : codes_by_number_) code = code == kRounded ? code : codes(code);
}

void FieldReader::prepare_numbers(const Field& field) {
  if (column_.type() == ColumnType::kTimestamp && type_ != FieldType::kTimestamp) {
    fail("column {} of {} holds timestamps, but the model was trained on {}s",
         quote(column_.name()), describe_table(table_), field_type_name(type_));
  }
  const Notation notation = field.notation ? *field.notation : Notation();
  if (const Notation* own = column_.traits.notation.get();
      own != nullptr && !own->unit.empty() && !fits_unit(notation.unit, own->unit, 1)) {
    fail("column {} of {} is in {}, but the model was trained on {}; convert it",
         quote(column_.name()), describe_table(table_), quote(own->unit), quote(notation.unit));
  }
  for (const std::string& label : column_.labels()) {
    const std::optional<double> value = label_as(type_, label, notation);
    by_label_.push_back(value.value_or(kMissing));
    unreadable_.push_back(!value);
  }
}

void FieldReader::prepare_codes(const Field& field) {
  if (vocabulary_) return;
  if (column_.has_labels()) {
    LabelMatcher matcher(field.labels);
    for (const std::string& label : column_.labels()) {
      const std::optional<size_t> code = matcher.find(label);
      by_label_.push_back(code ? static_cast<double>(*code) : unseen_);
    }
    return;
  }
  bool has_text = false;
  for (size_t code = 0; code < field.labels.size(); ++code) {
    const std::string& label = field.labels[code];
    has_text = has_text || !label.empty();
    if (const double value = label_value(label); !std::isnan(value))
      codes_by_number_.emplace_back(value,
                                    is_long_integer(label) ? kRounded : static_cast<double>(code));
  }
  if (codes_by_number_.empty()) {
    for (size_t code = 0; code < field.labels.size() && field.foreign.numbers_are_codes; ++code)
      codes_by_number_.emplace_back(code, code);
    expects_text_ = !field.foreign.numbers_are_codes && has_text;
  }
  // Of labels that spell the same number, the first counts.
  std::sort(codes_by_number_.begin(), codes_by_number_.end());
  const auto repeats = std::ranges::unique(codes_by_number_, {}, &std::pair<double, double>::first);
  codes_by_number_.erase(repeats.begin(), repeats.end());
}

double FieldReader::code_of_number(double number) const {
  if (codes_by_number_.empty()) return unseen_;
  // Where the labels count up from the first, a number gives its own place.
  const size_t size = codes_by_number_.size();
  const double lowest = codes_by_number_.front().first;
  if (codes_by_number_.back().first - lowest == static_cast<double>(size - 1)) {
    const size_t place = small_index(number - lowest, size);
    if (place < size && codes_by_number_[place].first == number)
      return codes_by_number_[place].second;
  }
  // A binary search whose steps are selects, since no branch on a row's category can be predicted.
  const std::pair<double, double>* found = codes_by_number_.data();
  for (size_t count = size; count > 1; count -= count / 2)
    found += count / 2 * static_cast<size_t>(found[count / 2 - 1].first < number);
  return found->first == number ? found->second : unseen_;
}

void FieldReader::read_words(const RowSet& rows, size_t first, std::span<double> out) const {
  if (derived_ == nullptr) return std::fill(out.begin(), out.end(), kMissing);
  rows.read(column_, first, out);
  std::vector<uint32_t> buckets;
  for (size_t i = 0; i < out.size(); ++i) {
    if (given_ != nullptr && !std::isnan(given_[rows[first + i]])) {
      out[i] = given_[rows[first + i]];
      continue;
    }
    buckets.clear();
    if (!std::isnan(out[i])) add_word_buckets(column_.text_of(out[i]), buckets);
    out[i] = vocabulary_->score(buckets, derived_->by_code);
  }
}

void FieldReader::read(const RowSet& rows, size_t first, std::span<double> out) const {
  if (vocabulary_) return read_words(rows, first, out);
  read_field(rows, first, out);
  for (size_t i = 0; derived_ != nullptr && i < out.size(); ++i) out[i] = derived_->of(out[i]);
  for (size_t i = 0; given_ != nullptr && i < out.size(); ++i) {
    if (const double value = given_[rows[first + i]]; !std::isnan(value)) out[i] = value;
  }
}

void FieldReader::read_stored(std::span<const uint32_t> positions, std::vector<uint32_t>& places,
                              std::vector<double>& values) const {
  const std::span<const uint32_t> rows = *column_.stored_rows();
  values.resize(rows.size());
  column_.read_stored(values);
  places.clear();
  for (size_t i = 0; i < rows.size() && rows[i] < positions.size(); ++i) {
    if (positions[rows[i]] == RowSet::kAbsent) continue;
    const bool is_missing = foreign_missing_ && foreign_missing_->holds(values[i]);
    values[places.size()] = is_missing ? kMissing : values[i];
    places.push_back(positions[rows[i]]);
  }
  values.resize(places.size());
}

void FieldReader::mark_unstored(const RowSet& rows, size_t first, std::span<double> out) const {
  if (out.empty()) return;
  const std::span<const uint32_t> stored = *column_.stored_rows();
  auto next = std::ranges::lower_bound(stored, rows[first]);
  for (size_t i = 0; i < out.size(); ++i) {
    while (next != stored.end() && *next < rows[first + i]) ++next;
    if (next == stored.end() || *next != rows[first + i]) out[i] = kMissing;
  }
}

void FieldReader::read_field(const RowSet& rows, size_t first, std::span<double> out) const {
  rows.read(column_, first, out);
  for (const double marker : markers_) std::ranges::replace(out, marker, kMissing);
  if (unstored_is_missing_) mark_unstored(rows, first, out);
  if (imported_) {
    for (double& value : out) value = (*imported_)(value);
  } else if (coded_ || column_.has_labels()) {
    translate(rows, first, out);
  }
  if (foreign_missing_)
    std::ranges::replace_if(
        out, [&](double value) { return foreign_missing_->holds(value); }, kMissing);
}

// Turns the column's codes or numbers in `out` into the field's codes or numbers.
void FieldReader::translate(const RowSet& rows, size_t first, std::span<double> out) const {
  for (size_t i = 0; i < out.size(); ++i) {
    if (std::isnan(out[i])) continue;
    if (!column_.has_labels()) {
      if (expects_text_) {
        fail("{}: column {} holds the number {}, but the model knows its categories by their text",
             describe_row(table_, rows[first + i]), quote(column_.name()), out[i]);
      }
      const double number = std::exchange(out[i], code_of_number(out[i]));
      if (out[i] == kRounded) {
        fail(
            "{}: column {} holds {} as a float, which cannot tell the model's categories past 2^53 "
            "apart; pass them as integers or as text",
            describe_row(table_, rows[first + i]), quote(column_.name()), number);
      }
      continue;
    }
    const auto label = static_cast<size_t>(out[i]);
    if (!unreadable_.empty() && unreadable_[label]) {
      if (!way_out_.empty()) {
        fail("{}: column {} has {}, but {}", describe_row(table_, rows[first + i]),
             quote(column_.name()), quote(column_.labels()[label]), way_out_);
      }
      fail(
          "{}: column {} must hold {}s, but has {}; write it as in training, or mark it as missing",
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
  std::vector<const Column*> given;
  given.reserve(columns.size());
  for (const size_t column : columns) given.push_back(&column_at(table, column));
  const std::vector<const Field*> listed = listed_fields(schema.features, given);
  std::vector<FieldReader> readers;
  readers.reserve(columns.size() + schema.derived.size());
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    readers.emplace_back(table, columns[feature], schema.features[feature], listed[feature]);
  }
  for (const Derived& derived : schema.derived)
    readers.emplace_back(readers[derived.source]).derive(derived);
  return readers;
}

}  // namespace gradfold
