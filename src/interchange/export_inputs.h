// The numbers that an exported model takes for its features, in any format.
#pragma once

#include <cstdint>
#include <vector>

#include "table/schema.h"

namespace gradfold {

// An export takes input_width() columns, and finds a feature in the one at input_column().
size_t input_width(const Schema& schema);
size_t input_column(const Schema& schema, size_t feature);

// Whether each of a feature's labels is a whole number that serves as its code.
bool takes_labels_as_codes(const Field& feature);

inline constexpr int64_t kNoCode = -1;

// Returns each label's code: its own number, an imported model's code, or its position among the
// sorted labels. A label that was its own code, and that the model has dropped, has kNoCode.
std::vector<int64_t> input_codes(const Field& feature);

}  // namespace gradfold
