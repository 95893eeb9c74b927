#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dataset/bin_store.h"
#include "loss/objective.h"
#include "trees/cpu/dense_search.h"
#include "trees/cpu/sparse_search.h"
#include "trees/growth/grower.h"
#include "trees/growth/tree_router.h"

namespace gradfold {

// What an engine trains on. All of it must outlive the engine.
struct EngineInputs {
  const Context& context;
  const TreeSettings& settings;
  const Objective& objective;
  const BinnedFeatures& features;
  const BinnedView& view;  // of the features' table
  const Targets& targets;
  const std::vector<FeatureFacts>& facts;  // by feature
  RowArrays arrays;
};

class CpuEngine : public TreeEngine, private WaveSteps {
 public:
  // `twin`, if given, has the same table and settings, and shares what it has found out about them.
  explicit CpuEngine(const EngineInputs& inputs, const CpuEngine* twin = nullptr);

  void sample_changed() override;
  void compute_gradients() override;
  GrownTree grow_tree(const TreePlan& plan) override { return grower_.grow(plan); }
  void add_tree(const BinnedTree& tree, size_t output, bool just_grown) override;

 private:
  CellScale start_tree(const TreePlan& plan) override;
  void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
              const SearchRules& rules) override;
  double dispersion(const TreePlan& plan) override;
  void release(size_t node) override;
  void make_cells(const TreePlan& plan);
  const BinnedView& source() const { return compact_ ? sample_view_ : in_.view; }
  const RowCells& source_cells() const {
    return compact_ || !in_.view.is_whole() ? placed_cells_ : cells_;
  }
  const uint8_t* mask() const { return compact_ ? nullptr : in_.arrays.in_sample; }

  EngineInputs in_;
  std::vector<FeatureFacts> facts_;
  Grower grower_;

  // A row sample is a mask over the view or, when it is small, a compact copy of its rows.
  bool compact_;
  std::vector<uint32_t> sample_rows_;
  BinnedTable sample_table_;
  BinnedView sample_view_{sample_table_};

  RowCells cells_;         // by position in the view
  RowCells placed_cells_;  // by row of the source's table, where that differs
  Buffer<float> sampled_;  // (2, rows of a compact sample): their gradients and hessians
  TreeRouter router_;
  RowPartition& partition_ = router_.partition();
  std::shared_ptr<const std::vector<Bundle>> bundles_;
  HistogramLayout layout_;
  std::optional<std::vector<size_t>> arranged_;  // the features in the layout
  std::vector<uint8_t> in_tree_;                 // by feature
  DenseSearch dense_;
  std::optional<SparseSearch> sparse_;
  std::vector<SplitSearch> searches_;
};

}  // namespace gradfold
