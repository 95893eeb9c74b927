#pragma once

#include <cstdint>
#include <vector>

#include "kernels/split_scan.h"
#include "trees/binning.h"
#include "trees/row_cells.h"
#include "trees/tree_settings.h"

namespace gradfold {

struct Split {
  double score = 0;  // of the two children, in integer units; 0 if there is no split
  size_t feature = 0;
  uint16_t last_left = 0;                // numeric: bins 1 to this go left
  std::vector<uint16_t> left_bins = {};  // categorical, without bin 0
  bool missing_left = false;
  kernels::Sums left = {};

  bool found() const { return score > 0; }
  bool beats(const Split& other) const {
    return score > other.score || (score == other.score && feature < other.feature);
  }
};

// Finds splits in histograms, and turns integer sums back into gains and leaf values.
class SplitSearch {
 public:
  struct RankedCategory {
    double ratio = 0;
    uint16_t bin = 0;

    auto operator<=>(const RankedCategory&) const = default;
  };
  using Scratch = std::vector<RankedCategory>;

  SplitSearch(const TreeSettings& settings, const CellScale& scale, double largest_step);

  // Replaces `best` if this feature has a split that beats it and has enough gain. `cumulative`
  // is the node's histogram of the feature, after cumulate().
  void improve(size_t feature, const FeatureBins& bins, kernels::BinSums cumulative, Split& best,
               Scratch& scratch) const;

  bool can_split(kernels::Sums node) const {
    return node.count >= 2 * rules_.min_count && node.hessian / 2 >= rules_.min_hessian;
  }

  double gain(const Split& split, kernels::Sums parent) const;
  double leaf_value(kernels::Sums leaf) const;
  double hessian(kernels::Sums leaf) const {
    return static_cast<double>(leaf.hessian) / scale_.hessian;
  }

 private:
  struct Candidate;

  void try_thresholds(Candidate& candidate) const;
  void try_single_categories(Candidate& candidate) const;
  void try_category_groups(Candidate& candidate, Scratch& ranked) const;

  const TreeSettings& settings_;
  CellScale scale_;
  kernels::SplitRules rules_;
  double score_per_gain_;
  double largest_step_;
};

}  // namespace gradfold
