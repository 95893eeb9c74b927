#pragma once

#include <optional>
#include <vector>

#include "loss/objective.h"
#include "trees/cpu/dense_search.h"
#include "trees/cpu/sparse_search.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// What an engine trains on. All of it must outlive the engine.
struct EngineInputs {
  const Context& context;
  const TreeSettings& settings;
  const Objective& objective;
  const BinnedTable& table;
  const Targets& targets;
  const std::vector<FeatureFacts>& facts;  // by feature
  const std::vector<size_t>& usable;       // the features that vary
  RowArrays arrays;
};

class CpuEngine : public TreeEngine {
 public:
  explicit CpuEngine(const EngineInputs& inputs);

  void sample_changed() override;
  void compute_gradients() override;
  CellScale start_tree(size_t output, const std::vector<size_t>& features) override;
  void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
              const SearchRules& rules) override;
  void release(size_t node) override;
  void add_tree(const BinnedTree& tree, size_t output, bool just_grown) override;

 private:
  const BinnedTable& source() const { return compact_ ? sample_table_ : in_.table; }
  const uint8_t* mask() const { return compact_ ? nullptr : in_.arrays.in_sample; }

  EngineInputs in_;

  // A row sample is a mask over the table or, when it is small, a compact copy of its rows.
  bool compact_;
  std::vector<uint32_t> sample_rows_;
  BinnedTable sample_table_;
  RowCells sample_cells_;

  RowCells cells_;
  RowPartition partition_;
  std::vector<Bundle> bundles_;
  HistogramLayout layout_;
  std::optional<std::vector<size_t>> arranged_;  // the features in the layout
  std::vector<uint8_t> in_tree_;                 // by feature
  DenseSearch dense_;
  std::optional<SparseSearch> sparse_;
  std::vector<SplitSearch> searches_;
};

}  // namespace gradfold
