// LightGBM's file lists the labels of a frame's category columns, but not which columns those were.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

// Gives each list to the feature that it fits best. The arguments are the file's feature_infos, its
// pandas_categorical, and the positions in its parameter categorical_feature.
void attach_lightgbm_labels(ModelParts& model, const std::vector<std::string>& infos,
                            std::string_view lists, std::string_view declared);

}  // namespace gradfold
