// Other libraries' model files.
#pragma once

#include <string>
#include <string_view>

#include "model/model_state.h"

namespace gradfold {

// Reads a model file of any format. `source` names the bytes in errors.
Model parse_model(std::string_view bytes, std::string_view source);

// That of a model file which parse_model has read; the present one for another library's file.
int64_t format_version_of(std::string_view bytes);

// Whether the bytes begin as a model file does, whole or not.
bool looks_like_model(std::string_view bytes);

// As Model::export_to.
std::vector<Score> export_model(const ModelParts& stored, const std::string& path,
                                const std::string& format, const FitSpec& options);

// Errors say what is wrong, and leave it to the caller to name the file.
ModelParts import_lightgbm(std::string_view bytes);
ModelParts import_xgboost(std::string_view text);

std::string export_lightgbm(const ModelParts& model);
// Its input is float64 if `doubles` says so, or if float32 is too coarse for the model.
std::string export_onnx(const ModelParts& model, bool doubles);

class OnnxGraph;
// These add all up to the value "raw", and return its axes after the rows.
std::vector<size_t> add_onnx_net(OnnxGraph& graph, const NetModel& net, const Schema& schema,
                                 bool doubles);
std::vector<size_t> add_onnx_trees(OnnxGraph& graph, const ModelParts& model, bool doubles);
// Refuses one that would be infinite.
float score_as_float(double score);

}  // namespace gradfold
