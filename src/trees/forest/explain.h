#pragma once

#include <cstdint>
#include <vector>

#include "gradfold/context.h"
#include "table/field_reader.h"
#include "trees/forest/forest.h"

namespace gradfold {

// Exact path-dependent TreeSHAP, weighing a node's children by their training rows. `column_of` has
// the column of `out` that each feature adds to. `out` is (rows, outputs, width), and its last
// column takes the mean raw score.
void explain_rows(const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, double* out);

// `out` is (rows, trees).
void find_leaves(const Context& context, const Forest& forest,
                 const std::vector<FieldReader>& readers, size_t rows, int32_t* out);

}  // namespace gradfold
