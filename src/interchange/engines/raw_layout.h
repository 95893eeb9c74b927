// Files that hold a net's tensors one after another, with no header.
#pragma once

#include "interchange/engines/quantise.h"

namespace gradfold {

struct TensorForm {
  size_t parameter;
  size_t integer_bytes = 0;  // 0 for float32
  double scale = 1;
  bool transpose = false;  // of the last two axes
  size_t pad_to = 1;       // the file so far, with zeros
};
using RawLayout = std::vector<TensorForm>;

// Reads a net's [[export]] tables. With none, every tensor is float32, in the order of the layers.
RawLayout read_raw_layout(const Network& net, const std::vector<SettingTexts>& tables);

// Throws if a value does not fit, or if a chess net's accumulators could overflow.
Exported write_raw(const Network& net, const RawLayout& layout);
// For a chess net, this also compares the rounded net's evaluations with the net's own.
Exported export_raw(const NetModel& net, const RawLayout& layout);

// Returns the size of the file, without and with the padding at its end.
Range raw_sizes(const Network& net, const RawLayout& layout);
// `bytes` must have one of those sizes.
void read_raw(std::string_view bytes, const RawLayout& layout, Network& net);

}  // namespace gradfold
