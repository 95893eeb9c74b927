// Fits each leaf of a grown tree a linear model of the numeric features on its path.
#pragma once

#include "cluster/workers.h"
#include "trees/boost/leaf_rows.h"

namespace gradfold {

// Makes the tree linear, with each leaf's features ascending and no slopes yet. Categories are left
// out, even ordered ones, whose levels have no distances. So are the parts of dates, which wrap
// around.
void choose_leaf_features(const RawRows& raw, Tree& tree);

struct LinearRules {
  double rate = 1;          // multiplies the constants and the slopes
  double penalty = 0;       // L2, on the slopes
  double largest_step = 0;  // the most that a leaf may add for a training row
};

// Sets each leaf to the Newton step of its sampled rows that have all its features. A feature that
// is constant there, or that follows from the earlier ones, gets a slope of 0. A leaf with too few
// such rows keeps its plain value. `rows` were gathered for this tree. It is a collective call.
void fit_linear_leaves(const Context& context, const Workers& workers, const LeafRows& rows,
                       RowArrays arrays, LinearRules rules, Tree& tree);

}  // namespace gradfold
