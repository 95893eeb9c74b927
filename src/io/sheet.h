// A workbook's sheet reaches the reader of CSV as text, so that one set of rules serves both.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gradfold {

struct SheetRequest {
  std::string file;
  std::optional<std::string> name;        // if unset, the one sheet that holds the table is wanted
  std::vector<std::string> columns = {};  // names that tell that sheet from others
  bool wants_percentages = false;  // a cell that shows 40% is then written so, and not as 0.4
};

struct Sheet {
  std::string name;
  // A record for each row, with ";" between fields. Numbers are bare and have a decimal point, and
  // all else is in double quotes.
  std::string text;
  std::vector<std::string> letters;  // the sheet's column for each field
  std::vector<std::string> notes;
};

// Python supplies it.
using SheetReader = std::function<Sheet(const SheetRequest&)>;

// Returns nothing unless the path is that of a workbook, or has the form "book.xlsx:Sheet".
std::optional<SheetRequest> find_workbook(const std::string& path);

}  // namespace gradfold
