#pragma once

#include "dataset/targets.h"
#include "gradfold/context.h"
#include "trees/growth/engine.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Whether the two classes have chances of their own, which then replace `subsample`.
bool samples_by_class(const TreeSpec& options);
// The fraction of the rows that those chances draw on average. It is a collective call.
double fraction_by_class(const TreeSpec& options, const Targets& targets);

// Marks each row in `in_sample`, or each group's rows together, with the chance `subsample` or that
// of its class.
void draw_rows(const Context& context, const TreeSettings& settings, size_t draw, RowArrays arrays,
               const Targets& targets);

// Keeps the `top_rate` of rows with the largest gradients, and `other_rate` of all rows from the
// rest, whose derivatives grow to stand for those left out.
void draw_rows_by_gradient(const Context& context, const TreeSettings& settings, size_t round,
                           RowArrays arrays, const Workers& workers);

// Minimal-variance sampling: draws about `subsample` of the rows, each with a chance that follows
// the size of its derivatives, which are then divided by that chance. Those of the other rows
// become 0. Returns how many rows all workers drew.
size_t draw_rows_by_size(const Context& context, const TreeSettings& settings, size_t round,
                         RowArrays arrays, const Workers& workers);

}  // namespace gradfold
