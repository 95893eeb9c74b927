#pragma once

#include <optional>
#include <span>
#include <vector>

#include "trees/cpu/cluster_search.h"
#include "trees/cpu/histogram_builder.h"
#include "trees/cpu/split_search.h"

namespace gradfold {

// Searches the dense features, and keeps each node's cumulative histogram for its children.
class DenseSearch {
 public:
  // `facts` are by feature. If the rows are `distributed`, other workers hold some of them.
  DenseSearch(const Context& context, const std::vector<FeatureFacts>& facts, bool distributed);

  void start_tree(const std::vector<size_t>& features, kernels::CellFormat format);
  // Finds the pairs' splits. A root also gets the sums of this worker's rows.
  void search(const TreeInputs& inputs, std::span<const SearchPair> pairs, const SearchRules& rules,
              std::span<SplitSearch> searches);
  void release(size_t node);

  // On a cluster, gives each node the best of the workers' splits, and a root the total of their
  // sums.
  void agree(std::span<const SearchPair> pairs) const;

 private:
  struct Wave {
    std::span<const SearchPair> pairs;
    const SearchRules& rules;
    std::span<SplitSearch> searches;
    size_t bins;  // in the layout
  };

  struct alignas(64) Scratch {
    WideSums unpacked;
    Buffer<int64_t> unkept;
  };

  void search_slot(const Wave& wave, size_t job, const Slot& slot, kernels::RawSums raw,
                   size_t thread);
  void search_owned(const Wave& wave, std::span<const Slot> slots, ClusterSearch& cluster);

  const Context& context_;
  const std::vector<FeatureFacts>& facts_;
  kernels::CellFormat format_ = kernels::CellFormat::kFine;
  HistogramBuilder builder_;
  std::optional<ClusterSearch> cluster_;
  std::vector<Buffer<int64_t>> kept_;  // by node; empty if it needs none
  std::vector<Buffer<int64_t>> free_;  // histograms to reuse, the most recently used last
  std::vector<Scratch> scratch_;
};

}  // namespace gradfold
