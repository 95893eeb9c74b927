#pragma once

#include "dataset/binning.h"
#include "trees/forest/forest.h"
#include "trees/growth/engine.h"

namespace gradfold {

// A tree that has passed check_forest, in terms of the bins that it was grown on. Throws if it was
// grown on others.
BinnedTree in_bins(const Tree& tree, const std::vector<FeatureBins>& bins);

}  // namespace gradfold
