#pragma once

#include <optional>
#include <span>
#include <vector>

#include "device/row_pages.h"
#include "loss/pointwise.h"
#include "trees/device/histogram_cache.h"
#include "trees/device/tree_layout.h"
#include "trees/growth/grower.h"

namespace gradfold {

// The training rows' bins, as (rows, the layout's bytes): on the device, or else on the host.
struct DeviceTable {
  std::vector<FeatureFacts> facts;  // by feature
  on_device::RowLayout layout;
  const void* resident = nullptr;  // it must outlive the engine
  std::vector<uint8_t> bins = {};
};

// An objective that a device can work out. Its arrays must outlive the engine.
struct DeviceLoss {
  std::vector<PointLoss> losses;    // by output; none for the softmax
  const double* targets = nullptr;  // (columns, rows); null if the host supplies the gradients
  size_t columns = 1;
  const double* weights = nullptr;
};

// While the rows are resident, the host waits once for a tree's scale and once for each wave.
class DeviceEngine : public TreeEngine, private WaveSteps {
 public:
  // The settings and the bins must outlive it.
  DeviceEngine(Device& device, DeviceTable table, RowArrays arrays, DeviceLoss loss,
               const TreeSettings& settings, const std::vector<FeatureBins>& bins);

  void fetch_scores() override { pages_.fetch(scores_); }
  void scores_changed() override { pages_.host_changed(scores_); }
  void gradients_changed() override;
  void sample_changed() override { pages_.host_changed(sample_); }
  void compute_gradients() override;
  GrownTree grow_tree(const TreePlan& plan) override { return grower_.grow(plan); }
  void add_tree(const BinnedTree& tree, size_t output, bool just_grown) override;

 private:
  using Round = HistogramCache::Round;

  CellScale start_tree(const TreePlan& plan) override;
  double dispersion(const TreePlan& plan) override;
  void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
              const SearchRules& rules) override;
  void release(size_t node) override { cache_.release(node); }

  void allocate(size_t most_leaves);
  void place_rows();
  CellScale measure(const TreePlan& plan);
  void list_root(size_t output);
  on_device::Fork fork_of(const Routing& routing, std::vector<uint8_t>& tables) const;
  on_device::NodeRows node_rows(RowPages::Page page) const;
  template <class Add>
  void cut_into_parts(size_t node, size_t rows, size_t part_rows, const Add& add) const;
  void run_round(std::span<const Routing> routings, std::span<const SearchPair> pairs,
                 const SearchRules& rules);
  void pick(const Round& round, const on_device::Search& search);

  Grower grower_;
  DeviceTable table_;
  RowArrays arrays_;
  DeviceLoss loss_;
  size_t max_cat_threshold_;
  size_t most_nodes_;
  DeviceJob job_;
  RowPages pages_;
  // The arrays of `pages_`.
  size_t bins_, targets_, weights_, scores_, gradients_, hessians_, sample_;
  size_t cells_, lists_, extents_;

  HistogramCache cache_{0, 0};
  size_t most_queries_ = 0;
  std::optional<Message> of_tree_;  // stays on the device while a tree grows
  std::optional<Message> of_step_;

  // Of the tree that is growing.
  std::optional<TreeLayout> layout_;
  on_device::DerivativeTotals totals_;
  CellScale scale_;
  size_t panel_count_ = 0;
  size_t panel_bytes_ = 0;                // of local memory
  std::vector<on_device::List> list_of_;  // by node

  struct {
    on_device::Pool pool;
    const on_device::Slot* slots;
    const on_device::Panel* panels;
    Candidate* candidates;
    RankedCategory* ranked;
    uint16_t* picked;
    char* answers;
    on_device::DerivativeTotals* totals;
  } device_{};
};

}  // namespace gradfold
