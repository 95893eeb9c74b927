// A model as an ONNX graph.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

// How the graph takes a table's features.
enum class OnnxForm {
  kMatrix,    // one matrix of numbers and codes, as floats unless those are too coarse
  kMatrix64,  // that matrix as doubles
  kColumns,   // each raw column by its name
  kSparse,    // the indices and values of the matrix's stored entries
};

// The name of each form.
inline constexpr std::array<const char*, 4> kOnnxFormats{"onnx", "onnx64", "onnx-columns",
                                                         "onnx-sparse"};

// `format` is one of those. "onnx" gives named columns to a model that derives features or has
// bags or offsets. `offsets` names the inputs that are added to the scores: one for each, or none.
std::string export_onnx(const ModelParts& model, std::string_view format,
                        const std::vector<std::string>& offsets);

}  // namespace gradfold
