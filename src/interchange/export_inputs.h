// The numbers that an exported model takes for its features, in any format.
#pragma once

#include <cstdint>
#include <vector>

#include "table/schema.h"

namespace gradfold {

// How many columns it takes, and the one that holds a feature.
size_t input_width(const Schema& schema);
size_t input_column(const Schema& schema, size_t feature);

// Whether each of a feature's labels is a whole number that serves as its code.
bool takes_labels_as_codes(const Field& feature);

inline constexpr int64_t kNoCode = -1;

// The code of each label: its own number, an imported model's own code, or its position among the
// sorted labels. A forgotten label that was its own code has kNoCode.
std::vector<int64_t> input_codes(const Field& feature);

}  // namespace gradfold
