// Other libraries' model files.
#pragma once

#include <string>
#include <string_view>

#include "model/model_state.h"
#include "nets/graph/graph.h"

namespace gradfold {

// Reads a model file of any format. `source` names the bytes in errors.
Model parse_model(std::string_view bytes, std::string_view source);

// Loads a model. A file with no header, such as bullet's, is read as the chess net `shape`.
Model load_with_shape(const std::string& path, const std::optional<GraphSpec>& shape);

// Returns the version of a file that parse_model accepts, or kFormatVersion if it is foreign.
int64_t format_version_of(std::string_view bytes);

// Whether the bytes begin as a model file does, whole or not.
bool looks_like_model(std::string_view bytes);

// Writes the model to `path` in `format`, and returns the errors of any rounding to integers.
std::vector<Score> export_model(const ModelParts& stored, const std::string& path,
                                const std::string& format, const FitSpec& options);

// The importers' errors say what is wrong, and leave it to the caller to name the file.
ModelParts import_lightgbm(std::string_view bytes);
ModelParts import_xgboost(std::string_view bytes);  // JSON or UBJSON

std::string export_lightgbm(const ModelParts& model);

}  // namespace gradfold
