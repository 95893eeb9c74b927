// The settings of the image layers, which an export reads too.
#pragma once

#include <functional>

#include "kernels/pooling.h"
#include "nets/graph/settings.h"
#include "ops/conv_geometry.h"

namespace gradfold {

// A layer whose type ends in "1d" slides along the width alone, and its input has one line.
inline bool is_one_dimensional(std::string_view type) { return type.ends_with("1d"); }

// `shape_of` gives an earlier layer's shape, for the setting `like`.
ops::ConvGeometry read_convolution(SettingReader& settings, Shape in, std::string_view type,
                                   const std::function<Shape(const std::string&)>& shape_of);
kernels::Pooling read_pooling(SettingReader& settings, Shape in, std::string_view type);
// Reads the setting `norm_epsilon`, which a normalisation adds to each variance.
float read_norm_epsilon(SettingReader& settings);
// Reads the setting `shape`: [channels, height, width], or [height, width].
Shape read_shape(SettingReader& settings);

// Returns (channels, height, width), which is PyTorch's order, or (channels) for a vector.
std::vector<size_t> axes_of(Shape shape);
// Writes a shape as "3 × 32 × 32", or as "10" for a vector.
std::string describe(Shape shape);

}  // namespace gradfold
