#pragma once

#include "train/trees/tree_run.h"

namespace gradfold {

// Chooses the options that are unset, and the rounds. Without a validation set that is new to it,
// it tries trees and small nets on folds, and picks the blend of them that scores best there. The
// trees are then trained on every row at a lower rate. The scores are those of the folds' models,
// on the rows that they did not see.
TrainedTrees train_automatically(const Context& context, const TreeJob& job, const FitSpec& asked);

}  // namespace gradfold
