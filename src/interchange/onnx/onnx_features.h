// How an ONNX model takes a table's features, for trees and nets alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "interchange/onnx/onnx_export.h"
#include "interchange/onnx/onnx_graph.h"
#include "interchange/onnx/onnx_words.h"
#include "table/schema.h"

namespace gradfold {

// Adds the inputs and the metadata that describes them, and reads features from them as a
// FieldReader does. Features are numbered as trees number them, with the derived ones last.
class OnnxFeatures {
 public:
  // Only the features in `used` may be asked for. `needs_doubles` says that floats are too coarse.
  OnnxFeatures(OnnxGraph& graph, const Schema& schema, OnnxForm form, bool needs_doubles,
               const std::vector<uint32_t>& used);

  // Whether the real numbers here are doubles or floats.
  bool are_doubles() const { return type_ == OnnxGraph::Type::kDouble; }
  std::string constant(const std::vector<double>& values);
  std::string to_float(const std::string& value);

  // Adds a feature's numbers or codes as (rows, 1) of reals, with NaN for missing.
  std::string value(size_t feature);
  // Adds a value of (rows, any) that holds each of these, and gives their columns by feature.
  std::pair<std::string, Integers> side_by_side(const std::vector<uint32_t>& features);

  // Adds each row's position among the labels, or else their count, as (rows, 1) of int64.
  std::string label_positions(size_t feature);
  // Adds a bag's items in the same way, as (rows, longest) where −1 pads.
  std::string items(size_t feature);

 private:
  void take_matrix();
  void take_sparse();
  void take_columns();
  void describe_codes();
  void mark_missing();

  bool is_plain(size_t feature) const;
  int64_t place(size_t feature) const;
  std::string given(size_t feature);
  std::string whole_codes(size_t feature);
  std::string codes_of_numbers(size_t feature);
  std::string codes(size_t feature);

  OnnxGraph& graph_;
  const Schema& schema_;
  OnnxGraph::Type type_;
  std::vector<size_t> held_;  // ascending: the feature in each column of numbers_
  std::string numbers_;       // a value of (rows, held), with NaN for whatever means missing
  std::map<size_t, std::string> texts_;  // by feature: the input of a category or bag that is text
  std::map<size_t, std::string> codes_;  // by feature: what codes() has added
  std::map<size_t, OnnxWords> words_;    // by feature
};

}  // namespace gradfold
