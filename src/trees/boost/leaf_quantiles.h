#pragma once

#include "dataset/targets.h"
#include "trees/growth/row_partition.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Sets each leaf to `rate` times a quantile of its rows' residuals, within the monotone
// constraints. For `reach`, see Objective::leaf_reach. `partition` holds the rows that grew the
// tree, routed by it.
void fit_leaf_quantiles(const Context& context, const TreeSettings& settings,
                        const RowPartition& partition, const Targets& targets, const double* scores,
                        double level, double reach, double rate, GrownTree& grown);

}  // namespace gradfold
