#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gradfold/options.h"
#include "io/csv/csv_columns.h"
#include "io/csv/text_typing.h"
#include "table/schema.h"

namespace gradfold {

// Files of delimited text in UTF-8, as one table. The texts must outlive it. With a `schema`, that
// decides the notation of its columns. Unless the option init_model says that training goes on from
// it, it also decides their types, and columns that it does not name are left unread.
class CsvReader {
 public:
  CsvReader(const Context& context, std::span<const CsvText> files, const Options& options,
            const Schema* schema = nullptr, size_t piece_bytes = kCsvPieceBytes,
            Distribution distribution = Distribution::kNone);

  Table read();
  // After that: the text of some columns as it stands, for the same rows.
  Table read_verbatim(const std::vector<std::string>& names, std::string_view option) const;

  // That of the table's first file.
  const CsvLayout& layout() const { return first_; }
  char decimal() const { return rules_.decimal; }

 private:
  void share_first_layout();
  void follow_options();
  void follow_schema(const Schema& schema);
  void follow_notation(const Schema& schema);
  void plan_targets(const Schema* schema);
  char choose_decimal_mark(const Schema* schema) const;
  void leave_out_totals(RawTable& raw);
  void check_short_rows(const ShortRows& rows) const;
  Table make_table(RawTable raw) const;

  const Context& context_;
  Options options_;
  CsvLayout first_;
  std::vector<CsvPart> parts_;
  CsvRules rules_;
  std::vector<ColumnPlan> plans_;  // by column
};

inline Table parse_csv(const Context& context, std::string_view path, std::string_view text,
                       const Options& options, const Schema* schema = nullptr,
                       size_t piece_bytes = kCsvPieceBytes) {
  const CsvText file{path, text, {}};
  return CsvReader(context, {&file, 1}, options, schema, piece_bytes).read();
}

}  // namespace gradfold
