// The weights that a net takes from the one that its training starts from.
#pragma once

#include <vector>

#include "nets/graph/blueprint.h"

namespace gradfold {

// Returns the values, in row-major order, with which `parameter` of `net` does what its namesake in
// `start` did. A chess net may split its king buckets and output buckets more finely, and each new
// bucket is then a copy of the one that held its positions. Throws if no values would do.
std::vector<float> inherited_weights(const Blueprint& net, const Parameter& parameter,
                                     const Blueprint& start);

}  // namespace gradfold
