// Arrays in IDX files and in NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/column.h"

namespace gradfold {

struct ArrayFile {
  std::vector<size_t> axes;
  Chunk values;  // in row-major order
};

// `start` is the first bytes of a file, decompressed.
bool is_array_file(std::string_view start);

// Errors name `path`.
ArrayFile parse_array(const std::string& path, std::string bytes);

// The header of an .npy file that holds float32 values.
std::string npy_header(const std::vector<size_t>& axes);

}  // namespace gradfold
