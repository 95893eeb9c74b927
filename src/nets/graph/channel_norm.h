#pragma once

#include <cmath>
#include <span>

#include "nets/graph/parameter.h"

namespace gradfold {

// Batch normalisation by its running statistics, which is one straight line for each channel.
struct ChannelNorm {
  // Writes the lines: output = factor × input + offset.
  void write_lines(std::span<const Parameter> parameters, float* factors, float* offsets) const {
    for (size_t c = 0; c < parameters[weight].values.size(); ++c) {
      factors[c] =
          parameters[weight].values[c] / std::sqrt(parameters[variance].values[c] + epsilon);
      offsets[c] = parameters[bias].values[c] - factors[c] * parameters[mean].values[c];
    }
  }

  // Makes a convolution give the normalised values itself. `filters` has a row for each channel.
  void fold_into(std::span<const Parameter> parameters, std::span<float> filters,
                 std::span<float> biases) const {
    const size_t depth = filters.size() / biases.size();
    std::vector<float> factors(biases.size());
    std::vector<float> offsets(biases.size());
    write_lines(parameters, factors.data(), offsets.data());
    for (size_t c = 0; c < biases.size(); ++c) {
      for (float& value : filters.subspan(c * depth, depth)) value *= factors[c];
      biases[c] = biases[c] * factors[c] + offsets[c];
    }
  }

  // The first four are numbers of parameters.
  size_t weight = 0;
  size_t bias = 0;
  size_t mean = 0;
  size_t variance = 0;
  float epsilon = 0;
  bool relu = false;  // follows it
  bool is_folded = false;
};

}  // namespace gradfold
