// Plain gradient boosting in double precision: no integers, no subtraction, no waves, no threads.
// It shares only the bin edges and the categories' codes with the real trainer.
#pragma once

#include <utility>
#include <vector>

#include "support/tables.h"
#include "trees/forest/forest.h"

namespace gradfold::testing {

// For a table from make_table, with options from options_for.
Forest reference_forest(const Recipe& recipe, const Table& table, const Options& options);

// Follows each tree from its root, one row at a time. Returns (rows, outputs).
std::vector<double> reference_predict(const Forest& forest, const Schema& schema,
                                      const Table& table);

// The loss on fresh rows of the real trainer, and of the reference.
std::pair<double, double> held_out_losses(const Recipe& recipe, const Options& given);

}  // namespace gradfold::testing
