#pragma once

#include "data/schema.h"
#include "store/safetensors.h"

namespace gradfold {

void put_schema(TensorFile& file, const Schema& schema);
Schema get_schema(const TensorFile& file);

}  // namespace gradfold
