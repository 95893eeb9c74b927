// Widens the schema of a model that training goes on from, for what the new rows bring.
#pragma once

#include "model/model_state.h"
#include "train/problem.h"

namespace gradfold {

// Makes features of the columns of a very wide sparse table that were empty when a model was
// trained, and no longer are.
void admit_new_columns(const Problem& problem, ModelParts& start);

// Makes room in a model that training goes on from for the categories that are new to it, and
// has it follow zero_as_missing if that is set. Returns which features gained categories.
std::vector<bool> admit_new_labels(const Problem& problem, ModelParts& start);

// The columns of init_score, unless they were arrays that the caller passed beside the table.
std::vector<std::string> offsets_to_remember(const LabelledRows& training);

}  // namespace gradfold
