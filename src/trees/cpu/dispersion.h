#pragma once

#include "cluster/workers.h"
#include "trees/growth/engine.h"

namespace gradfold {

// The sum of the sampled rows' squared gradients over that of their hessians, for one output. It is
// the mean gain of a split on noise: the residuals' variance under squared error, and about 1 under
// log loss. It is the same for any order of rows, and on any workers. The derivatives must be
// finite.
double dispersion(const Context& context, const RowArrays& arrays, size_t output,
                  const Workers& workers);

}  // namespace gradfold
