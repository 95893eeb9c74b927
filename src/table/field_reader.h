#pragma once

#include <algorithm>
#include <functional>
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
// for missing. The column may hold text, or codes of its own. The table must outlive the reader.
class FieldReader {
 public:
  FieldReader(const Table& table, size_t column, const Field& field)
      : FieldReader(table, column, field, field.has_own_labels() ? &field : nullptr) {}
  // For an imported model, `listed` is the field whose labels give the column its codes.
  FieldReader(const Table& table, size_t column, const Field& field, const Field* listed);

  void read(const RowSet& rows, size_t first, std::span<double> out) const;

  // Makes it read what is derived from the field. `given` is by row of the table, and overrides the
  // derived value wherever it is not NaN.
  void derive(const Derived& derived, const double* given = nullptr) {
    derived_ = &derived;
    given_ = given;
  }

  bool refuses_every_label() const {
    return !unreadable_.empty() && std::ranges::all_of(unreadable_, std::identity());
  }

  bool gives_codes() const { return coded_ && !ordered_ && derived_ == nullptr; }

  // The column's plain chunk, if the field takes its numbers as they are. Or else null.
  const Chunk* plain_chunk() const {
    const bool translates = coded_ || derived_ != nullptr || vocabulary_ || imported_ ||
                            foreign_missing_ || !markers_.empty();
    return translates ? nullptr : column_.plain_chunk();
  }

  // Whether read_stored and unstored_value say all that read does. A cluster has dense columns.
  bool is_sparse() const {
    return !coded_ && derived_ == nullptr && markers_.empty() && column_.stored_rows() &&
           !unstored_is_missing_ && !is_distributed(table_);
  }
  double unstored_value() const {
    return foreign_missing_ && foreign_missing_->holds(0) ? kMissing : 0;
  }
  size_t stored_count() const { return column_.stored_rows()->size(); }
  // Reads the stored entries within a RowSet, whose positions() are given: their places and values.
  void read_stored(std::span<const uint32_t> positions, std::vector<uint32_t>& places,
                   std::vector<double>& values) const;

 private:
  void prepare_numbers(const Field& field);
  void prepare_codes(const Field& field);
  void prepare_imported(const Field& field, const Field* listed);
  void mark_unstored(const RowSet& rows, size_t first, std::span<double> out) const;
  void read_field(const RowSet& rows, size_t first, std::span<double> out) const;
  void read_words(const RowSet& rows, size_t first, std::span<double> out) const;
  void translate(const RowSet& rows, size_t first, std::span<double> out) const;
  double code_of_number(double number) const;

  const Table& table_;
  std::shared_ptr<const Column> exact_;  // replaces a column that would lose labels
  const Column& column_;
  const Derived* derived_ = nullptr;
  const double* given_ = nullptr;
  std::shared_ptr<const Vocabulary> vocabulary_;
  bool coded_;
  bool ordered_;
  bool expects_text_ = false;
  FieldType type_;
  double unseen_;
  bool unstored_is_missing_;
  std::optional<Interval> foreign_missing_;
  std::shared_ptr<const ImportedCodes> imported_;  // set if numbers are another library's codes
  std::string way_out_;                            // ends the error for an unreadable label
  std::vector<double> markers_;                    // numbers that stand for missing
  std::vector<std::pair<double, double>> codes_by_number_;  // sorted; ambiguous codes are −1
  std::vector<double> by_label_;  // the value of each of the column's labels
  std::vector<bool> unreadable_;  // which of those labels are errors
};

// Readers for the schema's features, then its derived ones. Columns `set_aside` hold no feature.
std::vector<FieldReader> feature_readers(const Table& table, const Schema& schema,
                                         const std::vector<size_t>& set_aside = {});

}  // namespace gradfold
