#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "io/csv/csv_reader.h"
#include "io/encoding.h"
#include "io/sheet.h"

namespace gradfold {

// Reads files as CSV or as LibSVM, whichever they hold, and workbooks through `read_sheet`. "-" is
// standard input. The request's schema must outlive the reader. If `distributed`, each worker reads
// only its own part.
class TextTable {
 public:
  TextTable(const Context& context, const std::vector<std::string>& paths,
            const ReadRequest& request, bool distributed = false,
            const SheetReader& read_sheet = {});
  TextTable(const TextTable&) = delete;
  TextTable& operator=(const TextTable&) = delete;

  Table read();

  const CsvReader* csv() const { return csv_ ? &*csv_ : nullptr; }  // null for LibSVM
  const std::string& encoding() const { return files_.front().encoding; }

 private:
  TextFile open_sheet(SheetRequest wanted, const SheetReader& read_sheet, Sheet& sheet) const;
  void leave_out_margins(Table& table) const;

  const Context& context_;
  ReadRequest request_;
  bool distributed_;
  std::vector<TextFile> files_;
  std::deque<Sheet> sheets_;  // by file; empty for one that is not a workbook
  std::optional<CsvReader> csv_;
};

}  // namespace gradfold
