#pragma once

#include <vector>

#include "gradfold/table.h"

namespace gradfold {

// The columns that hold a frame's row index, as pandas, Dask and R save it. Either the file marks
// them, or they come first, have no name and tell the rows apart. This is a collective call.
std::vector<size_t> saved_index_columns(const Context& context, const Table& table);

}  // namespace gradfold
