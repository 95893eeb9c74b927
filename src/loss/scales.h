// The sizes of a fit's targets and weights, which the defaults that have units must follow.
#pragma once

#include <span>
#include <vector>

#include "dataset/targets.h"
#include "kernels/sort.h"

namespace gradfold {

// 1 for a size from 1/16 to 16, which the defaults suit as they are; any other is left as it is.
double snap_to_one(double size);

// The geometric mean of every worker's values above 0, or 1 if there are none.
double typical_size(std::span<const double> values, const Workers& workers);

// Every worker's targets for that output, less their offsets, as keys with the weights as values.
std::vector<kernels::Keyed> pooled_targets(const Targets& targets, size_t output);

// The targets' square roots, with their signs.
Targets signed_roots(Targets targets);

// A standard deviation that outliers do not sway, from the median of the deviations that are not 0.
// Of several targets it is the smallest, and it is 1 if they are all constant.
double robust_spread(const Targets& targets);

}  // namespace gradfold
