#pragma once

#include "trees/forest/forest.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Applies max_delta_step and then path_smooth to leaves whose values were fitted again after the
// tree grew. They include `rate`. Before it is smoothed, a node has the mean value of its leaves.
void limit_refitted_leaves(const TreeSettings& settings, double rate, Tree& tree);

}  // namespace gradfold
