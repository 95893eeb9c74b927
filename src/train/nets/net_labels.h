#pragma once

#include "train/nets/net_run.h"
#include "train/problem.h"

namespace gradfold {

// Grows the starting net's embeddings by a row for each category or item of a bag that is new to
// it. Each new row is a copy of the row for unknown labels, so the net predicts as it did.
NetRecipe with_new_labels(NetRecipe recipe, const LabelledRows& training);

}  // namespace gradfold
