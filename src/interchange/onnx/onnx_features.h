// How an ONNX model takes a table's features, for trees and nets alike.
#pragma once

#include "interchange/onnx/onnx_graph.h"
#include "table/schema.h"

namespace gradfold {

// Adds the input "input", of (rows, columns), and the metadata that describes it. The values that
// it gives have the input's type, which is float or double.
class OnnxFeatures {
 public:
  OnnxFeatures(OnnxGraph& graph, const Schema& schema, OnnxGraph::Type type);

  // Names a value of (rows, features), with NaN for whatever means missing.
  const std::string& matrix() const { return matrix_; }
  // Adds one column of matrix(), as (rows, 1).
  std::string column(size_t feature);

  // Adds each row's position among the feature's labels, or else `other`, as (rows, 1) of int64.
  std::string label_positions(size_t feature, int64_t other);

  std::string constant(const std::vector<double>& values);
  std::string to_float(const std::string& value);

 private:
  void describe();
  void mark_missing();
  std::string whole_codes(size_t feature);

  OnnxGraph& graph_;
  const Schema& schema_;
  OnnxGraph::Type type_;
  std::string matrix_ = "input";
};

}  // namespace gradfold
