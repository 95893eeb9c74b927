#pragma once

#include <map>
#include <string>

#include "interchange/onnx/onnx_graph.h"
#include "model/net_model.h"

namespace gradfold {

// Adds the net's layers, and returns the name of the last one's output. `inputs` has a value for
// each of the net's: floats in PyTorch's axis order, or for lists int64 of (rows, longest), where
// −1 pads. A list's weights are under its name plus ".weights".
std::string add_net_layers(OnnxGraph& graph, const NetModel& net,
                           std::map<std::string, std::string> inputs);

}  // namespace gradfold
