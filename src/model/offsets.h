// The columns that a model adds to its raw scores, as the option init_score named them in training.
#pragma once

#include <vector>

#include "model/model_state.h"

namespace gradfold {

// Returns the model with the offset columns that init_score names, if it is set; "none" names none.
Model with_offsets(const Model& model, const FitSpec& options);

// Throws if the table lacks one of the schema's offset columns.
std::vector<size_t> offset_columns(const Schema& schema, const Table& table);

// Returns (scores, rows), or nothing if the model has no offsets.
std::vector<double> read_offsets(const Schema& schema, const Table& table);

}  // namespace gradfold
