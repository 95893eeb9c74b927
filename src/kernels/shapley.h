// One tree's Shapley values for a block of rows. trees/forest/shapley_plan.h has the mathematics.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace gradfold::kernels {

inline constexpr size_t kShapleyRows = 32;

struct ShapleyEdge {
  uint32_t node;  // the edge starts at this node
  bool right;
  uint32_t depth;    // from 1
  uint32_t earlier;  // the depth of the last edge above it on the same column, or 0
  uint32_t column;
  bool to_leaf;
  double value;
  uint32_t first_pair = 0;
  uint32_t pairs = 0;
};

// An edge's column, together with another column on the path to it.
struct ShapleyPair {
  uint32_t depth;  // of the other column's last edge on that path
  uint32_t slot;   // which of the pairs' sums it adds to
};

// An edge at one quadrature point. A row follows every edge of the column so far, strays at this
// one, or strayed before. Factors update the path's product, and weights scale the leaves' sum.
// Ratios scale it again for a pair that a later edge makes with this column.
struct ShapleyPoint {
  double factor_follows;
  double factor_strays;
  double factor_strayed;
  double weight_follows;
  double weight_strays;
  double ratio_follows;
  double ratio_strays;  // the same for every edge
};

constexpr size_t shapley_scratch(size_t depth, size_t points) {
  return (depth + 1) * (2 * points + 2) * kShapleyRows;
}

// `edges` are in depth-first order, and `table` is (edges, points). `lefts` is (nodes, rows), with
// 1 where a row goes left. `sums` is (columns, rows). `pair_sums` is (slots, rows), and takes the
// interaction index of each pair that an edge lists.
void add_shapley(std::span<const ShapleyEdge> edges, const ShapleyPair* pairs,
                 const ShapleyPoint* table, size_t points, const double* lefts, double* scratch,
                 double* sums, double* pair_sums);

}  // namespace gradfold::kernels
