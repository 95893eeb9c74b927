#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_columns.h"
#include "io/csv/text_typing.h"
#include "io/read_request.h"

namespace gradfold {

// Reads files of delimited text in UTF-8 as one table. The texts must outlive the reader.
class CsvReader {
 public:
  CsvReader(const Context& context, std::span<const CsvText> files, const ReadRequest& request,
            size_t piece_bytes = kCsvPieceBytes, Distribution distribution = Distribution::kNone);

  Table read();
  // Reads the named columns as unchanged text, for the rows that an earlier read() gave.
  Table read_verbatim(const std::vector<std::string>& names, std::string_view option) const;

  // The layout of the table's first file.
  const CsvLayout& layout() const { return first_; }
  char decimal() const { return rules_.decimal; }

 private:
  void agree_on_layout();
  void follow_options();
  void follow_schema(const Schema& schema);
  void follow_notation(const Schema& schema, bool trains_on);
  void plan_targets(const Schema* schema);
  char choose_decimal_mark(const Schema* schema) const;
  void leave_out_totals(RawTable& raw);
  Table make_table(RawTable raw) const;

  const Context& context_;
  FitSpec options_;
  CsvLayout first_;
  std::vector<CsvPart> parts_;
  CsvRules rules_;
  std::vector<ColumnPlan> plans_;  // by column
};

}  // namespace gradfold
