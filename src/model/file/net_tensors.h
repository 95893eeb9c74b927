// Networks as the tensors of docs/reference/model-file.md.
#pragma once

#include "model/blend_nets.h"
#include "model/file/safetensors.h"

namespace gradfold {

// `prefix` starts each name.
void put_net(TensorFile& file, const NetModel& net, const std::string& prefix = "");
std::shared_ptr<const NetModel> get_net(const TensorFile& file, const std::string& prefix = "");

void put_blend_nets(TensorFile& file, const std::vector<BlendNet>& nets);
// Checks the tensors' lengths, and leaves their values for check_blend_nets to judge.
std::vector<BlendNet> get_blend_nets(const TensorFile& file);

}  // namespace gradfold
