#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gradfold/table.h"
#include "io/sheet.h"

namespace gradfold::cli {

// The readers that Python supplies.
struct PythonReaders {
  // Reads Parquet or Feather files as one table, and counts each file's rows.
  std::function<std::pair<Table, std::vector<size_t>>(const std::vector<std::string>& paths)> arrow;
  SheetReader sheet;
};

// The `gradfold` command. `arguments` excludes the program's name. Returns the exit status.
int run(const std::vector<std::string>& arguments, const PythonReaders& readers = {});

}  // namespace gradfold::cli
