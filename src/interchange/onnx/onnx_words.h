#pragma once

#include <string>
#include <vector>

#include "interchange/onnx/onnx_graph.h"
#include "table/words.h"

namespace gradfold {

// Texts in an ONNX graph, hashed as add_word_buckets does. The standard operators can neither find
// words nor hash them, so this takes two of ONNX Runtime's own.
class OnnxWords {
 public:
  // `texts` is (rows, 1).
  OnnxWords(OnnxGraph& graph, const std::string& texts, const Vocabulary& vocabulary);

  // Adds what Vocabulary::score gives, as (rows, 1) of doubles.
  std::string score(std::vector<double> weights) const;

 private:
  OnnxGraph& graph_;
  std::string entries_;  // (rows, any) of int64, with 0 for unknown buckets and for padding
  std::string roots_;    // (rows): the root of the number of buckets, or 1
};

}  // namespace gradfold
