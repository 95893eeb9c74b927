#pragma once

#include <memory>

#include "model/file/safetensors.h"
#include "model/net_model.h"

namespace gradfold {

void put_net(TensorFile& file, const NetModel& net);
std::shared_ptr<const NetModel> get_net(const TensorFile& file);

}  // namespace gradfold
