// Trees on a table: one fit, or one for each fold.
#pragma once

#include <vector>

#include "train/request.h"

namespace gradfold {

Fit fit_trees(const Context& context, const Table& table, const FitRequest& request,
              const std::vector<Table>& valid);

// Returns what the public cross_validate() does.
std::vector<Score> score_folds(const Context& context, const Table& table,
                               const FitRequest& request, int folds);

}  // namespace gradfold
