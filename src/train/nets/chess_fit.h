#pragma once

#include <string>
#include <vector>

#include "train/request.h"

namespace gradfold {

Fit fit_chess(const Context& context, const std::vector<std::string>& files,
              const FitRequest& request, const std::vector<std::string>& valid);

// Measures the loss that the model was trained on, over the positions that the filters in `options`
// keep. `options` may also set wdl and eval_scale.
Evaluation evaluate_chess(const Context& context, const Model& model, const std::string& file,
                          const FitSpec& options);

}  // namespace gradfold
