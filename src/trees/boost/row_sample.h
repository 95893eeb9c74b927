#pragma once

#include "gradfold/context.h"
#include "trees/growth/engine.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Marks each row in `in_sample` with the chance `subsample`.
void draw_rows(const Context& context, const TreeSettings& settings, size_t draw, RowArrays arrays,
               const Workers& workers);

// Keeps the `top_rate` of rows with the largest gradients, and `other_rate` of all rows from the
// rest, whose derivatives grow to stand for those left out.
void draw_rows_by_gradient(const Context& context, const TreeSettings& settings, size_t round,
                           RowArrays arrays, const Workers& workers);

}  // namespace gradfold
