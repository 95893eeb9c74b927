#pragma once

#include <string>
#include <string_view>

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

// `source` names the bytes in errors.
Model parse_model(std::string_view bytes, std::string_view source);

// That of a model file which parse_model has read; the present one for another library's file.
int64_t format_version_of(std::string_view bytes);

// Whether the bytes begin as a model file does, whole or not.
bool looks_like_model(std::string_view bytes);

// Whether a model file of any format holds trees, without parsing it.
bool stores_trees(std::string_view bytes);

}  // namespace gradfold
