#include "trees/device/histogram_cache.h"

#include <algorithm>
#include <utility>

namespace gradfold {

void HistogramCache::clear() {
  std::ranges::fill(holders_, on_device::kNothing);
  std::ranges::fill(held_, on_device::kNothing);
}

void HistogramCache::release(size_t node) {
  const uint32_t histogram = std::exchange(held_[node], on_device::kNothing);
  if (histogram != on_device::kNothing) holders_[histogram] = on_device::kNothing;
}

void HistogramCache::give(uint32_t histogram, size_t node) {
  if (holders_[histogram] != on_device::kNothing) release(holders_[histogram]);
  holders_[histogram] = static_cast<uint32_t>(node);
  held_[node] = histogram;
}

HistogramCache::Round HistogramCache::claim(std::span<const SearchPair> pairs) {
  using on_device::kNothing;
  std::vector<bool> claimed(size());
  for (const SearchPair& pair : pairs) {
    if (pair.sibling == nullptr || held_[pair.parent] == kNothing) continue;
    claimed[held_[pair.parent]] = true;
    give(held_[pair.parent], pair.sibling->node);
  }
  Round round;
  uint32_t next_free = 0;
  uint32_t next_unclaimed = 0;
  const auto add = [&](NodeSearch* node) {
    const bool subtracts = held_[node->node] != kNothing;
    if (!subtracts) {
      while (next_free < size() && holders_[next_free] != kNothing) ++next_free;
      while (claimed[next_unclaimed]) ++next_unclaimed;
      give(next_free < size() ? next_free : next_unclaimed, node->node);
      claimed[held_[node->node]] = true;
    }
    round.nodes.push_back(node);
    round.queries.push_back({node->limits, held_[node->node], subtracts});
  };
  for (const SearchPair& pair : pairs) {
    add(pair.built);
    if (pair.sibling != nullptr) add(pair.sibling);
  }
  return round;
}

}  // namespace gradfold
