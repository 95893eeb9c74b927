#pragma once

#include <span>
#include <utility>
#include <vector>

#include "data/column.h"
#include "data/schema.h"

namespace gradfold {

// Reads a column as a model's field sees it: numbers, or codes into the field's labels, with NaN
// for missing. The column may store them otherwise, as text or with its own codes.
class FieldReader {
 public:
  FieldReader(const Table& table, size_t column, const Field& field);

  void read(const RowSet& rows, size_t first, std::span<double> out) const;

 private:
  double code_of_number(double number) const;

  const Table& table_;
  const Column& column_;
  bool coded_;
  bool expects_text_ = false;
  FieldType type_;
  double unseen_;
  std::vector<std::pair<double, double>> codes_by_number_;  // sorted
  std::vector<double> by_label_;                            // for each of the column's labels
  std::vector<bool> unreadable_;                            // likewise
};

// A reader for each feature of the schema. See match_columns.
std::vector<FieldReader> feature_readers(const Table& table, const Schema& schema,
                                         const std::vector<size_t>& set_aside = {});

}  // namespace gradfold
