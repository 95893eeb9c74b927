#pragma once

#include <string>

#include "gradfold/model.h"
#include "model/file/safetensors.h"

namespace gradfold {

inline constexpr int kFormatVersion = 2;

TensorFile model_tensors(const Model& model);
std::string serialise_model(const Model& model);

// Returns bytes that tell one model from another, and stay the same when kFormatVersion rises.
std::string model_identity(const Model& model);

// Throws unless `file` is a model in a version of the format that this code reads.
void check_version(const TensorFile& file);
Model model_of(const TensorFile& file);

}  // namespace gradfold
