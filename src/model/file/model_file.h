#pragma once

#include <string>

#include "gradfold/model.h"
#include "model/file/safetensors.h"

namespace gradfold {

inline constexpr int kFormatVersion = 2;

TensorFile model_tensors(const Model& model);
std::string serialise_model(const Model& model);

// Bytes that tell one model from another, and stay the same when the format's version rises.
std::string model_identity(const Model& model);

// Throws unless it is a model file of a version that this one reads.
void check_version(const TensorFile& file);
Model model_of(const TensorFile& file);

}  // namespace gradfold
