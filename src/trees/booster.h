#pragma once

#include <span>
#include <vector>

#include "loss/objective.h"
#include "trees/grower.h"

namespace gradfold {

// Gradient boosting, a round at a time. Everything passed in must outlive it.
class Booster {
 public:
  // The scores of each table in `watched` are kept up to date, for validation.
  Booster(const Context& context, const TreeSettings& settings, const Objective& objective,
          const std::vector<FeatureBins>& bins, const BinnedTable& table, const Targets& targets,
          const std::vector<BinnedTable>& watched);

  // Adds one tree for each score.
  void grow_round();

  // (scores, rows)
  std::span<const double> watched_scores(size_t table) const { return watched_scores_[table]; }

  // The first `rounds` rounds.
  Forest take_forest(size_t rounds) &&;

 private:
  Buffer<double> starting_scores(size_t rows) const;
  void draw_rows(size_t sample);
  std::vector<size_t> draw_features() const;
  void grow_tree(size_t output);
  void apply(const GrownTree& grown, const BinnedTable& table, double* scores,
             const uint8_t* skipped = nullptr);

  const Context& context_;
  const TreeSettings& settings_;
  const Objective& objective_;
  const BinnedTable& table_;
  const Targets& targets_;
  const std::vector<BinnedTable>& watched_;

  Forest forest_;
  std::vector<size_t> usable_features_;
  Buffer<double> scores_;  // these three are (scores, rows)
  Buffer<float> gradients_;
  Buffer<float> hessians_;
  std::vector<Buffer<double>> watched_scores_;

  // A row sample is a mask over the table or, when it is small, a compact copy of its rows.
  bool compact_ = false;
  Buffer<uint8_t> in_sample_;
  std::vector<uint32_t> sample_rows_;
  BinnedTable sample_table_;
  RowCells sample_cells_;

  RowCells cells_;
  std::vector<Bundle> bundles_;
  HistogramLayout layout_;
  bool layout_is_stale_ = true;
  RowPartition partition_;
  Grower grower_;
};

}  // namespace gradfold
