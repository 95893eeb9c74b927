// IDX and NumPy's .npy.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/column.h"

namespace gradfold {

struct ArrayFile {
  std::vector<size_t> axes;
  Chunk values;  // all of them, in row-major order
};

// By its first bytes, once decompressed.
bool is_array_file(std::string_view start);

// Errors name `path`.
ArrayFile parse_array(const std::string& path, std::string bytes);

// float32.
std::string npy_header(const std::vector<size_t>& axes);

}  // namespace gradfold
