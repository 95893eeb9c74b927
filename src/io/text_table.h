#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/csv/csv_reader.h"
#include "io/encoding.h"

namespace gradfold {

// Reads files as CSV or as LibSVM, whichever they hold. "-" is standard input. The request's schema
// must outlive the reader. If `distributed`, each worker reads only its own part.
class TextTable {
 public:
  TextTable(const Context& context, const std::vector<std::string>& paths,
            const ReadRequest& request, bool distributed = false);
  TextTable(const TextTable&) = delete;
  TextTable& operator=(const TextTable&) = delete;

  Table read();

  const CsvReader* csv() const { return csv_ ? &*csv_ : nullptr; }  // null for LibSVM
  const std::string& encoding() const { return files_.front().encoding; }

 private:
  const Context& context_;
  ReadRequest request_;
  bool distributed_;
  std::vector<TextFile> files_;
  std::optional<CsvReader> csv_;
};

}  // namespace gradfold
