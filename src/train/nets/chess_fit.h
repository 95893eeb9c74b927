#pragma once

#include <string>
#include <vector>

#include "model/model_state.h"
#include "train/fit.h"

namespace gradfold {

// What train_chess() does, with what the front ends report.
Fit fit_chess(const Context& context, const std::vector<std::string>& files, const Options& given,
              const std::vector<std::string>& valid);

// The loss that the model was trained on, over the positions that `options` keep. They may also
// set wdl and eval_scale.
Evaluation evaluate_chess(const Context& context, const Model& model, const std::string& file,
                          const Options& options);

}  // namespace gradfold
