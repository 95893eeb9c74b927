// The parts from which export_onnx builds a model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "interchange/onnx/onnx_export.h"
#include "interchange/onnx/onnx_graph.h"
#include "model/model_state.h"
#include "model/net_model.h"

namespace gradfold {

// The value that holds the raw scores as floats, and its axes after the rows.
struct OnnxScores {
  std::string name;
  std::vector<size_t> axes;
};

// These add the inputs of the features, and every node up to the raw scores without any offsets.
OnnxScores add_onnx_net(OnnxGraph& graph, const NetModel& net, const Schema& schema, OnnxForm form);
OnnxScores add_onnx_trees(OnnxGraph& graph, const ModelParts& model, OnnxForm form);
// Returns `scores` plus what the net adds. `matrix` is (rows, any) of reals, and `columns` has each
// feature's place in it.
std::string plus_blend_net(OnnxGraph& graph, const BlendNet& net, const std::string& matrix,
                           const Integers& columns, const std::string& scores);
// Whether rounding a feature to a float could move one of the nets' inputs by 1e-4 or more.
bool nets_need_doubles(const std::vector<BlendNet>& nets);

// Throws if the score is too large for a float.
float score_as_float(double score);

// Adds the net's layers, and returns the name of the last one's output. `inputs` names a value for
// each input of the net: floats in PyTorch's axis order, or for lists int64 of (rows, longest),
// where −1 pads. A list's weights are under its name plus ".weights".
std::string add_net_layers(OnnxGraph& graph, const NetModel& net,
                           std::map<std::string, std::string> inputs);

}  // namespace gradfold
