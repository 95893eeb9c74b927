#pragma once

#include <span>
#include <vector>

#include "device/row_pages.h"
#include "loss/pointwise.h"
#include "trees/device/device_kernels.h"
#include "trees/growth/grower.h"

namespace gradfold {

struct DeviceTable {
  std::vector<FeatureFacts> facts;  // by feature, as are the places
  std::vector<on_device::BinPlace> places;
  size_t stride = 0;
  std::vector<uint8_t> bins;  // (rows, stride)

  // Makes room for the bins.
  DeviceTable(std::vector<FeatureFacts> features, size_t rows);
};

// An objective that a device can work out. Its arrays must outlive the engine.
struct DeviceLoss {
  std::vector<PointLoss> losses;    // by output; none for the softmax
  const double* targets = nullptr;  // (columns, rows); null if the host supplies the gradients
  size_t columns = 1;
  const double* weights = nullptr;
};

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
  // Nodes whose histograms are made, or searched, together.
  struct Round {
    std::vector<NodeSearch*> nodes;
    std::vector<on_device::Query> queries;
  };

  CellScale start_tree(const TreePlan& plan) override;
  void expand(std::span<const Routing> routings, std::span<const SearchPair> pairs,
              const SearchRules& rules) override;
  void release(size_t node) override;
  void arrange(const std::vector<size_t>& features);
  void allocate(size_t most_leaves);
  void write_forks(std::span<const Routing> routings, std::vector<on_device::Fork>& forks);
  Round claim_histograms(std::span<const SearchPair> pairs);
  void build(std::span<const Routing> routings, const Round& round);
  void search(const Round& round, const SearchRules& rules);

  Grower grower_;
  DeviceTable table_;
  RowArrays arrays_;
  DeviceLoss loss_;
  size_t max_cat_threshold_;
  DeviceJob job_;
  RowPages pages_;
  size_t bins_, targets_, weights_, scores_, gradients_, hessians_, sample_, node_;  // in `pages_`

  size_t output_ = 0;
  CellScale scale_;
  std::vector<on_device::Slot> slots_;
  std::vector<on_device::Section> sections_;
  size_t histogram_bins_ = 0;
  size_t ranked_width_ = 0;
  size_t picked_width_ = 0;
  size_t local_bins_;

  // Histograms are a cache: without its parent's, a node is built from its rows as its sibling is.
  std::vector<size_t> holders_;  // the node of each, or SIZE_MAX
  size_t most_queries_ = 0;

  size_t nodes_ = 1;  // in the tree so far

  struct {
    on_device::Pool pool;
    on_device::Slot* slots;
    on_device::Section* sections;
    on_device::Fork* forks;
    uint8_t* tables;
    on_device::HistogramPart* parts;
    on_device::Query* queries;
    uint8_t* allowed;
    Candidate* candidates;
    RankedCategory* ranked;
    uint16_t* picked;
    on_device::Answer* answers;
    int64_t* totals;
    uint32_t* counts;
    uint32_t* list;
  } device_{};
};

}  // namespace gradfold
