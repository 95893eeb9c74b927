// The columns that a model adds to its raw scores, as the option init_score named them in training.
#pragma once

#include <vector>

#include "model/model_state.h"

namespace gradfold {

// The model with the columns that the option init_score names in their place; "none" names none.
Model with_offsets(const Model& model, const FitSpec& options);

// Throws if the table lacks one.
std::vector<size_t> offset_columns(const Schema& schema, const Table& table);

// (scores, rows); empty if there are none.
std::vector<double> read_offsets(const Schema& schema, const Table& table);

}  // namespace gradfold
