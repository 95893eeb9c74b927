#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "table/column.h"
#include "table/imported_codes.h"
#include "table/schema.h"
#include "table/table_access.h"

namespace gradfold {

// Reads a column as a model's field sees it: numbers, or codes into the field's labels, with NaN
// for missing. The column may store them otherwise, as text or with its own codes. The table must
// outlive it.
class FieldReader {
 public:
  FieldReader(const Table& table, size_t column, const Field& field)
      : FieldReader(table, column, field, field.has_own_labels() ? &field : nullptr) {}
  // See listed_fields.
  FieldReader(const Table& table, size_t column, const Field& field, const Field* listed);

  void read(const RowSet& rows, size_t first, std::span<double> out) const;

  // All of `some`, which are the rows at `places` among those that the reader was set up for.
  void read_some(const RowSet& some, std::span<const uint32_t> places, std::span<double> out) const;

  // From now on it reads what is derived from the field, or else `given`, by position in the rows.
  void derive(const Derived& derived, const double* given = nullptr) {
    derived_ = &derived;
    given_ = given;
  }

  bool gives_codes() const { return coded_ && !ordered_ && derived_ == nullptr; }

  // Whether it reads a sparse column's numbers as they are. A cluster treats them as dense.
  bool is_sparse() const {
    return !coded_ && derived_ == nullptr && markers_.empty() && column_.stored_rows() &&
           !unstored_is_missing_ && !(foreign_missing_ && foreign_missing_->holds(0)) &&
           !is_distributed(table_);
  }
  size_t stored_count() const { return column_.stored_rows()->size(); }
  // The stored entries among some rows, given RowSet::positions: where each is, and its value.
  void read_stored(std::span<const uint32_t> positions, std::vector<uint32_t>& places,
                   std::vector<double>& values) const;

 private:
  void prepare_numbers(const Field& field);
  void prepare_codes(const Field& field);
  void prepare_imported(const Field& field, const Field* listed);
  void mark_unstored(const RowSet& rows, size_t first, std::span<double> out) const;
  void read_field(const RowSet& rows, size_t first, std::span<double> out) const;
  void translate(const RowSet& rows, size_t first, std::span<double> out) const;
  double code_of_number(double number) const;

  const Table& table_;
  std::shared_ptr<const Column> exact_;  // stands in for a column that would lose some labels
  const Column& column_;
  const Derived* derived_ = nullptr;
  const double* given_ = nullptr;
  bool coded_;
  bool ordered_;
  bool expects_text_ = false;
  FieldType type_;
  double unseen_;
  bool unstored_is_missing_;
  std::optional<Interval> foreign_missing_;
  std::shared_ptr<const ImportedCodes> imported_;  // if its numbers are another library's codes
  std::string way_out_;                            // for an unreadable label of an imported model
  std::vector<double> markers_;                    // numbers that stand for missing
  std::vector<std::pair<double, double>> codes_by_number_;  // sorted; below 0 if it cannot be told
  std::vector<double> by_label_;                            // for each of the column's labels
  std::vector<bool> unreadable_;                            // likewise
};

// A reader for each feature of the schema, and then for each that is derived. See match_columns.
std::vector<FieldReader> feature_readers(const Table& table, const Schema& schema,
                                         const std::vector<size_t>& set_aside = {});

}  // namespace gradfold
