// A leaf of value v, whose path passes a fraction z of the training rows and o (1 or 0) of this row
// at each of its features, gives feature i the Shapley value
//   v (o_i − z_i) ∫ Π q_j(t) dt over the other features, from 0 to 1,
//   with q_j = z_j (1 − t) + o_j t.
// The integrand is a polynomial, so Gauss-Legendre quadrature at a few points is exact. One walk of
// the tree then multiplies the q down each path and sums the leaves back up, for many rows at once.
#include "trees/forest/explain.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/buffer.h"
#include "core/parallel.h"
#include "kernels/shapley.h"

namespace gradfold {
namespace {

using kernels::kShapleyRows;
using kernels::ShapleyEdge;
using kernels::ShapleyPoint;

constexpr size_t kExplainSliceRows = 8 * kShapleyRows;

struct Quadrature {
  std::vector<double> points;  // in (0, 1)
  std::vector<double> weights;

  // Newton's method on the Legendre polynomial, from the usual first guesses.
  explicit Quadrature(size_t count) {
    const auto n = static_cast<double>(count);
    for (size_t i = 0; i < count; ++i) {
      double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (n + 0.5));
      double slope = 1;
      for (int step = 0; step < 8; ++step) {
        double value = 1;
        double previous = 0;
        for (size_t degree = 1; degree <= count; ++degree) {
          const auto k = static_cast<double>(degree);
          previous = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * previous) / k);
        }
        slope = n * (x * value - previous) / (x * x - 1);
        x -= value / slope;
      }
      points.push_back((1 - x) / 2);
      weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
  }
};

// A tree's edges in depth-first order.
struct Walk {
  struct Fractions {
    double now;     // z of the edge's feature, as defined at the top, with this edge
    double before;  // and without it
  };

  Walk(const Tree& tree, const std::vector<uint32_t>& column_of) {
    const std::vector<Leaf> totals = node_totals(tree);
    const auto total = [&](int32_t child) {
      return child >= 0 ? totals[child] : tree.leaves[~child];
    };
    // An imported model may have hessians and no counts.
    const auto cover = [&, counted = total(tree.root()).rows > 0](int32_t child) {
      return counted ? static_cast<double>(total(child).rows) : total(child).hessian;
    };
    struct Pending {
      int32_t node;
      bool right;
      uint32_t depth;
      double reach;  // the fraction of the training rows at the node
      size_t distinct;
    };
    std::vector<Pending> pending;
    if (tree.nodes.empty()) mean = tree.leaves[0].value;
    if (!tree.nodes.empty()) pending = {{0, true, 1, 1, 0}, {0, false, 1, 1, 0}};
    std::vector<size_t> path;  // of edges
    while (!pending.empty()) {
      const Pending at = pending.back();
      pending.pop_back();
      path.resize(at.depth - 1);
      const Node& node = tree.nodes[at.node];
      const int32_t child = at.right ? node.right : node.left;
      const double fraction = cover(at.node) > 0 ? cover(child) / cover(at.node) : 0.5;
      const uint32_t column = column_of[node.feature];
      const auto earlier = std::find_if(path.rbegin(), path.rend(),
                                        [&](size_t edge) { return edges[edge].column == column; });
      const bool repeats = earlier != path.rend();
      const double before = repeats ? fractions[*earlier].now : 1;
      const size_t distinct = at.distinct + (repeats ? 0 : 1);
      fractions.push_back({before * fraction, before});
      edges.push_back({static_cast<uint32_t>(at.node), at.right, at.depth,
                       repeats ? edges[*earlier].depth : 0, column, child < 0,
                       child < 0 ? tree.leaves[~child].value : 0});
      path.push_back(edges.size() - 1);
      depth = std::max<size_t>(depth, at.depth);
      points = std::max(points, (distinct + 1) / 2);
      mean += at.reach * fraction * edges.back().value;
      for (const bool right : {true, false}) {
        if (child >= 0)
          pending.push_back({child, right, at.depth + 1, at.reach * fraction, distinct});
      }
    }
  }

  // Writes the quadrature's factors, as (edges, points).
  void tabulate(const Quadrature& rule, std::vector<ShapleyPoint>& table) const {
    table.clear();
    for (const auto [now, before] : fractions) {
      for (size_t k = 0; k < points; ++k) {
        const double t = rule.points[k];
        const double on = now * (1 - t) + t;
        const double was = 1 / (before * (1 - t) + t);
        const double undone = (1 - before) * was;
        table.push_back({on * was, now * (1 - t) * was, before > 0 ? now / before : 0,
                         rule.weights[k] * ((1 - now) / on - undone),
                         rule.weights[k] * (-1 / (1 - t) - undone)});
      }
    }
  }

  std::vector<ShapleyEdge> edges;
  std::vector<Fractions> fractions;
  size_t depth = 0;
  size_t points = 1;
  double mean = 0;
};

bool goes_left(const Node& node, double value, bool categorical) {
  if (std::isnan(value)) return node.missing_left;
  if (!categorical) return value <= node.threshold;
  return std::binary_search(node.categories.begin(), node.categories.end(),
                            static_cast<uint32_t>(value));
}

// Writes 1 for each of a block's rows that goes left, and 0 for the others.
void mark_lefts(const Node& node, const double* values, bool categorical,
                double* __restrict lefts) {
  const double if_missing = node.missing_left ? 1 : 0;
  for (size_t row = 0; row < kShapleyRows && !categorical; ++row)
    lefts[row] = values[row] <= node.threshold ? 1 : values[row] > node.threshold ? 0 : if_missing;
  for (size_t row = 0; row < kShapleyRows && categorical; ++row)
    lefts[row] = goes_left(node, values[row], true) ? 1 : 0;
}

}  // namespace

void explain_rows(const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, double* out) {
  const UsedFeatures used(forest, readers.size());
  std::vector<Walk> walks;
  std::map<size_t, Quadrature> rules;
  std::vector<double> means = forest.base;
  for (const Tree& tree : forest.trees) {
    const Walk& walk = walks.emplace_back(tree, column_of);
    rules.try_emplace(walk.points, walk.points);
    means[tree.output] += walk.mean;
  }
  const size_t cells = means.size() * width;
  for_each_slice(context, rows, kExplainSliceRows, [&](Range slice, size_t) {
    Buffer<double> values(used.features.size() * kExplainSliceRows, 0);
    used.read(readers, RowSet(rows), slice, values.data(), kExplainSliceRows);
    const size_t blocks = ceil_div(slice.size(), kShapleyRows);
    Buffer<double> sums(blocks * cells * kShapleyRows, 0);  // (blocks, outputs, width, rows)
    std::vector<ShapleyPoint> table;
    Buffer<double> lefts;
    Buffer<double> scratch;
    for (size_t index = 0; index < walks.size(); ++index) {
      const Tree& tree = forest.trees[index];
      const Walk& walk = walks[index];
      walk.tabulate(rules.at(walk.points), table);
      lefts.reset(tree.nodes.size() * kShapleyRows);
      scratch.reset(kernels::shapley_scratch(walk.depth, walk.points));
      for (size_t block = 0; block < blocks; ++block) {
        for (size_t at = 0; at < tree.nodes.size(); ++at) {
          const Node& node = tree.nodes[at];
          mark_lefts(node,
                     &values[used.places[node.feature] * kExplainSliceRows + block * kShapleyRows],
                     readers[node.feature].gives_codes(), &lefts[at * kShapleyRows]);
        }
        kernels::add_shapley(walk.edges, table.data(), walk.points, lefts.data(), scratch.data(),
                             &sums[(block * cells + tree.output * width) * kShapleyRows]);
      }
    }
    for (size_t row = 0; row < slice.size(); ++row) {
      double* result = out + (slice.begin + row) * cells;
      const double* from = &sums[row / kShapleyRows * cells * kShapleyRows + row % kShapleyRows];
      for (size_t cell = 0; cell < cells; ++cell) result[cell] = from[cell * kShapleyRows];
      for (size_t output = 0; output < means.size(); ++output)
        result[(output + 1) * width - 1] = means[output];
    }
  });
}

void find_leaves(const Context& context, const Forest& forest,
                 const std::vector<FieldReader>& readers, size_t rows, int32_t* out) {
  const UsedFeatures used(forest, readers.size());
  for_each_slice(context, rows, kExplainSliceRows, [&](Range slice, size_t) {
    Buffer<double> values(used.features.size() * kExplainSliceRows);
    used.read(readers, RowSet(rows), slice, values.data(), kExplainSliceRows);
    for (size_t index = 0; index < forest.trees.size(); ++index) {
      const Tree& tree = forest.trees[index];
      for (size_t row = 0; row < slice.size(); ++row) {
        int32_t at = tree.root();
        while (at >= 0) {
          const Node& node = tree.nodes[at];
          const double value = values[used.places[node.feature] * kExplainSliceRows + row];
          at = goes_left(node, value, readers[node.feature].gives_codes()) ? node.left : node.right;
        }
        out[(slice.begin + row) * forest.trees.size() + index] =
            tree.leaf_numbers.empty() ? ~at : tree.leaf_numbers[~at];
      }
    }
  });
}

}  // namespace gradfold
