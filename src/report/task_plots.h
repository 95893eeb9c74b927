// The plots that suit a model's task.
#pragma once

#include <span>
#include <string>

#include "dataset/targets.h"
#include "model/model_state.h"

namespace gradfold {

// Draws ROC, calibration and a confusion matrix, or else residuals. `raw` is (scores, rows).
std::string plot_predictions(const ModelState& model, const Targets& targets,
                             std::span<const double> raw);

// Shows the first few images of the table, and what the net makes of them.
std::string plot_reconstructions(const Context& context, const ModelState& model,
                                 const Table& table);

}  // namespace gradfold
