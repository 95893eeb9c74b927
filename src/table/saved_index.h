#pragma once

#include <vector>

#include "gradfold/table.h"

namespace gradfold {

// The columns that hold a frame's row index, as pandas, Dask and R save it. They are known by the
// file's own word, or else by having no name, coming first and numbering or naming the rows. On a
// cluster it is a collective call.
std::vector<size_t> saved_index_columns(const Context& context, const Table& table);

}  // namespace gradfold
