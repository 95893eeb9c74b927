#include "kernels/ranks.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace gradfold::kernels {
namespace {

// kLanes searches advance together, to hide each one's chain of dependent loads.
template <size_t kLanes, class Rank>
void rank_batch(const double* tree, size_t size, const double* values, Rank* ranks) {
  std::array<size_t, kLanes> node;
  node.fill(1);
  for (size_t level = size; level > 1; level /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes; ++i) node[i] = 2 * node[i] + (tree[node[i]] < values[i] ? 1 : 0);
  }
  // NaN is below nothing, so it ends in the first leaf.
#pragma GCC unroll 8
  for (size_t i = 0; i < kLanes; ++i) {
    ranks[i] = static_cast<Rank>(node[i] - size + (std::isnan(values[i]) ? 0 : 1));
  }
}

template <class Rank>
void rank_all(const std::vector<double>& tree, std::span<const double> values, Rank* ranks) {
  size_t i = 0;
  for (; i + 8 <= values.size(); i += 8) {
    rank_batch<8>(tree.data(), tree.size(), &values[i], ranks + i);
  }
  for (; i < values.size(); ++i) rank_batch<1>(tree.data(), tree.size(), &values[i], ranks + i);
}

}  // namespace

EdgeSearch::EdgeSearch(std::span<const double> edges)
    : tree_(std::bit_ceil(edges.size() + 1), std::numeric_limits<double>::infinity()) {
  for (size_t position = 1; position <= edges.size(); ++position) {
    tree_[(tree_.size() + position) >> (std::countr_zero(position) + 1)] = edges[position - 1];
  }
}

void EdgeSearch::rank(std::span<const double> values, uint8_t* ranks) const {
  rank_all(tree_, values, ranks);
}

void EdgeSearch::rank(std::span<const double> values, uint16_t* ranks) const {
  rank_all(tree_, values, ranks);
}

}  // namespace gradfold::kernels
