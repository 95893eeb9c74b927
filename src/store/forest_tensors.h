// A forest as the flat tensors of docs/model-file.md.
#pragma once

#include "store/safetensors.h"
#include "trees/forest.h"

namespace gradfold {

void put_forest(TensorFile& file, const Forest& forest);

// Checks the tensors' lengths. Their values are for check_forest to judge.
Forest get_forest(const TensorFile& file);

}  // namespace gradfold
