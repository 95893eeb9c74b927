// How an ONNX model takes a table's features, for trees and nets alike.
#pragma once

#include "data/schema.h"
#include "store/onnx_graph.h"

namespace gradfold {

// Adds the input "input", of (rows, features), and the metadata that describes it.
void add_feature_matrix(OnnxGraph& graph, const Schema& schema);

// One feature of that input, as (rows, 1).
std::string add_feature_column(OnnxGraph& graph, size_t feature);

// The number that stands for each of a feature's labels.
std::vector<float> input_codes(const Field& feature);

}  // namespace gradfold
