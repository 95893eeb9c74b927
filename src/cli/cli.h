#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gradfold/table.h"

namespace gradfold::cli {

// Reads Parquet or Feather files as one table, and counts each file's rows. Python supplies it.
using ArrowFileReader =
    std::function<std::pair<Table, std::vector<size_t>>(const std::vector<std::string>& paths)>;

// The `gradfold` command. `arguments` excludes the program's name. Returns the exit status.
int run(const std::vector<std::string>& arguments, const ArrowFileReader& read_arrow_files = {});

}  // namespace gradfold::cli
