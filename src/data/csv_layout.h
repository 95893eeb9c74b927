// Works out from a file's first records how it is laid out.
#pragma once

#include <string>
#include <vector>

#include "data/csv_scanner.h"
#include "gradfold/options.h"

namespace gradfold {

struct CsvLayout {
  bool has_header = false;
  std::vector<std::string> names;  // positions from "0" where the file gives none
  size_t body = 0;                 // the offset of the first row of data
};

// The options `sep` and `quote`, or else the separator that gives the steadiest field count.
Dialect detect_dialect(CsvText csv, const Options& options);

// A first row that holds any of `expected_names` is a header. The option `header` overrides.
CsvLayout detect_layout(const CsvText& csv, const Options& options,
                        const std::vector<std::string>& expected_names);

}  // namespace gradfold
