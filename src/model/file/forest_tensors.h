// A forest as the flat tensors of docs/reference/model-file.md.
#pragma once

#include "model/file/safetensors.h"
#include "trees/forest/forest.h"

namespace gradfold {

// `prefix` starts each tensor's name. The tensors of nodes and leaves may be made `narrow`.
void put_forest(TensorFile& file, const Forest& forest, const std::string& prefix = "",
                bool narrow = false);

// Checks the tensors' lengths, and leaves their values for check_forest to judge.
Forest get_forest(const TensorFile& file, const std::string& prefix = "");

}  // namespace gradfold
