#pragma once

#include "train/trees/tree_run.h"

namespace gradfold {

// Chooses the options that are unset, and the rounds. Without a validation set that is new to it,
// it runs quick trials on folds, picks the blend of them that scores best there, and trains that on
// every row at a lower rate. The scores are the trials', from the forests that did not see the
// rows.
TrainedTrees train_automatically(const Context& context, const TreeJob& job, const FitSpec& asked);

}  // namespace gradfold
