// Rounding a net's tensors to integers, and the raw export that a net's file lays out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/net_model.h"

namespace gradfold {

// An export's bytes, and its errors: the largest and the root mean square for each tensor.
struct Exported {
  std::string bytes;
  std::vector<Score> errors = {};
};

// The tensor times `scale`, to the nearest integers of `bytes` bytes. One that does not fit is an
// error. Appends to `errors`.
std::vector<int32_t> quantise(const Parameter& tensor, double scale, size_t bytes,
                              std::vector<Score>& errors);

// Little-endian.
void append_integers(std::string& out, std::span<const int32_t> values, size_t bytes);

// Without a layout, every tensor as float32, in the order of the layers.
Exported export_raw(const NetModel& net, const std::vector<SettingTexts>& layout);

}  // namespace gradfold
