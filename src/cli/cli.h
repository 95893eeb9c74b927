#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gradfold/table.h"

namespace gradfold::cli {

// Reads a Parquet or Feather file. The Python package supplies one.
using ArrowFileReader = std::function<Table(const std::string& path)>;

// The `gradfold` command. `arguments` excludes the program's name. Returns the exit status.
int run(const std::vector<std::string>& arguments, const ArrowFileReader& read_arrow_file = {});

}  // namespace gradfold::cli
