#pragma once

#include <span>
#include <vector>

#include "cluster/cluster.h"
#include "core/buffer.h"
#include "gradfold/context.h"
#include "kernels/bin_sums.h"
#include "trees/growth/waves.h"

namespace gradfold {

// On a cluster, each worker gets the sums of some features' histograms and searches those. A small
// node's sums fit narrow cells, so it is sent as a third or two thirds of its histogram.
class ClusterSearch {
 public:
  explicit ClusterSearch(const Context& context) : context_(context) {}

  void start_tree(const std::vector<size_t>& features, const std::vector<FeatureFacts>& facts,
                  kernels::CellFormat format);
  bool owns(size_t feature) const {
    return places_[feature].owner == collective_of(context_)->rank;
  }

  // Each wave calls start(), put() for every feature, add_up(), and take() for this worker's.
  void start(std::span<const SearchPair> pairs);
  void put(size_t pair, size_t feature, kernels::BinSums sums);
  void add_up() { reduce_scatter(context_, words_, cuts_); }
  void take(size_t pair, size_t feature, kernels::BinSums into);

  // Gives each node the best of the workers' splits, and a root the total of their sums.
  void agree(std::span<const SearchPair> pairs) const;

 private:
  struct Place {
    size_t owner = 0;
    size_t offset = 0;  // in bins, among those of the worker that searches it
    size_t bins = 0;
  };

  kernels::PackedSums sums_of(size_t pair, size_t feature);

  const Context& context_;
  kernels::CellFormat format_ = kernels::CellFormat::kFine;
  std::vector<Place> places_;               // by feature
  std::vector<size_t> owned_bins_;          // by rank
  std::vector<kernels::Packing> packings_;  // by pair
  std::vector<size_t> word_ends_;           // a running total of the pairs' words for each bin
  std::vector<size_t> cuts_;
  Buffer<int64_t> words_;  // by owner, pair, feature and bin
};

}  // namespace gradfold
