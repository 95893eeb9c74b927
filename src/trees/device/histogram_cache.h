#pragma once

#include <span>
#include <vector>

#include "trees/device/search_kernels.h"
#include "trees/growth/waves.h"

namespace gradfold {

// Says which of a device's histograms is each node's. They are a cache: without its parent's, a
// node is built from its rows as its sibling is.
class HistogramCache {
 public:
  // Nodes that are searched together.
  struct Round {
    std::vector<NodeSearch*> nodes;
    std::vector<on_device::Query> queries;
  };

  HistogramCache(size_t histograms, size_t nodes) : holders_(histograms), held_(nodes) {}

  size_t size() const { return holders_.size(); }
  void clear();
  void release(size_t node);
  // There must be two histograms for each pair. Those of other nodes give way if they must.
  Round claim(std::span<const SearchPair> pairs);

 private:
  void give(uint32_t histogram, size_t node);

  std::vector<uint32_t> holders_;  // each histogram's node, or kNothing
  std::vector<uint32_t> held_;     // each node's histogram, or kNothing
};

}  // namespace gradfold
