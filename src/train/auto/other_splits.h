#pragma once

#include <vector>

#include "train/auto/team.h"

namespace gradfold {

// Random folds flatter a table that is ordered in time, or that repeats a key. This repeats a trial
// on a split by the table's own date, and on one by its key. Where the same rows then have a much
// greater loss, it says so in a note and returns the score. `trial` was trained on `folds`.
std::vector<Score> score_other_splits(const Context& context, const TreeJob& job, const Team& trial,
                                      const std::vector<Fold>& folds);

}  // namespace gradfold
