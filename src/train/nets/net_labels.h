#pragma once

#include "train/nets/net_run.h"
#include "train/problem.h"

namespace gradfold {

// The recipe, with rows in its starting net's embeddings for the categories and the items of bags
// that are new to it. Each starts as the row for unknown ones is, so the net predicts as it did.
NetRecipe with_new_labels(NetRecipe recipe, const LabelledRows& training);

}  // namespace gradfold
