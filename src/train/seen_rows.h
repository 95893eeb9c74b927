// Tells a validation set that the model will have been trained on from one that is new to it.
#pragma once

#include "train/problem.h"

namespace gradfold {

// Whether `set` is the training rows, or is mostly made of them. Rows are compared by their
// features and targets, in any order, to the precision of a float. Rows that are alike by chance,
// as in a table of a few flags, do not count.
bool repeats_training_rows(const Context& context, const LabelledRows& set,
                           const LabelledRows& training,
                           const std::vector<FeatureColumn>& features);

}  // namespace gradfold
