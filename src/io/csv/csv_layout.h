// Works out from a file's first records how it is laid out.
#pragma once

#include <string>
#include <vector>

#include "gradfold/context.h"
#include "io/csv/csv_scanner.h"
#include "options/fit_spec.h"

namespace gradfold {

struct CsvLayout {
  CsvText csv;
  size_t start = 0;  // the offset of the header, or of the first row if there is none
  size_t body = 0;   // the offset of the first row of data
  bool has_header = false;
  std::vector<std::string> names = {};  // positions from "0" where the file gives none
  std::vector<size_t> unnamed = {};     // the columns whose name in the header is empty
  size_t most_fields = 0;               // that a row may have; any beyond the names must be empty
};

struct ExpectedColumns {
  std::vector<std::string> names;  // a first row that holds any of them is a header
  size_t fewest = 0;               // columns of a file with no header, even if empty
  bool continues = false;          // the file follows another, so a first row of words may be data
};

// The options `sep`, `quote`, `comment`, `skip_rows` and `header` override what is found.
CsvLayout detect_layout(const Context& context, CsvText csv, ReadingSpec options,
                        const ExpectedColumns& expected);

}  // namespace gradfold
