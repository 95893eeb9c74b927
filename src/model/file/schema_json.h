#pragma once

#include "model/file/safetensors.h"
#include "table/schema.h"

namespace gradfold {

void put_schema(TensorFile& file, const Schema& schema);
Schema get_schema(const TensorFile& file);

}  // namespace gradfold
