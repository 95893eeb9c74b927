// What the header of a LightGBM file says that the scores mean, in both directions.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

// Sets the link and the target from the words of the objective line, which a custom loss lacks.
void read_lightgbm_objective(const std::vector<std::string>& words, size_t outputs,
                             ModelParts& model);

struct LightgbmObjective {
  std::string line;        // empty if the predictions are the scores, and no objective says so
  bool averages = false;   // whether the link takes the mean of the rounds, as in a random forest
  double leaf_factor = 1;  // the part of the link's scale that the header cannot hold
};

// Throws if no objective of LightGBM's has the model's link.
LightgbmObjective lightgbm_objective_of(const ModelParts& model);

}  // namespace gradfold
