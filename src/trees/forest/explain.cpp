// A leaf of value v, whose path passes a fraction z of the training rows and o (1 or 0) of this row
// at each of its features, gives feature i the Shapley value
//   v (o_i − z_i) ∫ Π q_j(t) dt over the other features, from 0 to 1,
//   with q_j = z_j (1 − t) + o_j t.
// The integrand is a polynomial, so Gauss-Legendre quadrature at a few points is exact. One walk of
// the tree then multiplies the q down each path and sums the leaves back up, for many rows at once.
// With the ratio r_i = (o_i − z_i) / q_i, that value is v ∫ r_i Π q dt over all the features, and
// the interaction index of i and j is v ∫ r_i r_j Π q dt. Each edge takes the change that it makes
// to its feature's ratio, alone and times the ratio of each other feature above it.
#include "trees/forest/explain.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "core/buffer.h"
#include "core/parallel.h"
#include "kernels/shapley.h"

namespace gradfold {
namespace {

using kernels::kShapleyRows;
using kernels::ShapleyEdge;
using kernels::ShapleyPoint;

constexpr size_t kExplainSliceRows = 8 * kShapleyRows;
constexpr size_t kPairSliceRows = 2 * kShapleyRows;  // a row has many more sums

// The slot of each output and two columns, ascending, that share a path in a tree.
using PairSlots = std::map<std::array<uint32_t, 3>, uint32_t>;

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

  // Gives each edge a pair with every other column above it.
  void list_pairs(uint32_t output, PairSlots& slots) {
    std::vector<std::vector<const ShapleyEdge*>> last_edges(depth + 1);  // of each column, by depth
    for (ShapleyEdge& edge : edges) {
      std::vector<const ShapleyEdge*>& here = last_edges[edge.depth];
      here = {&edge};
      edge.first_pair = static_cast<uint32_t>(pairs.size());
      for (const ShapleyEdge* other : last_edges[edge.depth - 1]) {
        if (other->column == edge.column) continue;
        const auto [first, second] = std::minmax(edge.column, other->column);
        const auto next = static_cast<uint32_t>(slots.size());
        pairs.push_back(
            {other->depth, slots.try_emplace({output, first, second}, next).first->second});
        here.push_back(other);
        ++edge.pairs;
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
        const double follows = (1 - now) / on;
        const double strays = -1 / (1 - t);
        table.push_back({on * was, now * (1 - t) * was, before > 0 ? now / before : 0,
                         rule.weights[k] * (follows - undone), rule.weights[k] * (strays - undone),
                         follows, strays});
      }
    }
  }

  std::vector<ShapleyEdge> edges;
  std::vector<kernels::ShapleyPair> pairs;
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

struct ForestWalk {
  ForestWalk(const Forest& source, const std::vector<uint32_t>& column_of, size_t columns)
      : forest(source), width(columns), means(source.base) {
    for (const Tree& tree : forest.trees) {
      const Walk& walk = walks.emplace_back(tree, column_of);
      rules.try_emplace(walk.points, walk.points);
      means[tree.output] += walk.mean;
    }
  }

  void list_pairs() {
    for (size_t index = 0; index < walks.size(); ++index)
      walks[index].list_pairs(forest.trees[index].output, slots);
  }

  // Calls take(row, values, indices) for each row. Its SHAP values are (outputs, width), and its
  // interaction indices are by slot. Both have the stride kShapleyRows.
  template <class Take>
  void run(const Context& context, const std::vector<FieldReader>& readers, size_t rows,
           size_t slice_rows, const Take& take) const {
    const UsedFeatures used(forest, readers.size());
    const size_t first_slot = means.size() * width * kShapleyRows;
    const size_t block_sums = first_slot + slots.size() * kShapleyRows;
    for_each_slice(context, rows, slice_rows, [&](Range slice, size_t) {
      Buffer<double> values(used.features.size() * slice_rows, 0);
      used.read(readers, RowSet(rows), slice, values.data(), slice_rows);
      const size_t blocks = ceil_div(slice.size(), kShapleyRows);
      Buffer<double> all_sums(blocks * block_sums, 0);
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
            mark_lefts(node, &values[used.places[node.feature] * slice_rows + block * kShapleyRows],
                       readers[node.feature].gives_codes(), &lefts[at * kShapleyRows]);
          }
          double* sums = &all_sums[block * block_sums];
          kernels::add_shapley(walk.edges, walk.pairs.data(), table.data(), walk.points,
                               lefts.data(), scratch.data(),
                               sums + tree.output * width * kShapleyRows, sums + first_slot);
        }
      }
      for (size_t row = 0; row < slice.size(); ++row) {
        const double* sums = &all_sums[row / kShapleyRows * block_sums + row % kShapleyRows];
        take(slice.begin + row, sums, slots.empty() ? nullptr : sums + first_slot);
      }
    });
  }

  const Forest& forest;
  size_t width;
  std::vector<double> means;  // of the raw scores in training
  std::vector<Walk> walks;
  std::map<size_t, Quadrature> rules;  // by their number of points
  PairSlots slots;
};

}  // namespace

void explain_rows(const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, double* out) {
  const ForestWalk walk(forest, column_of, width);
  const size_t cells = walk.means.size() * width;
  walk.run(context, readers, rows, kExplainSliceRows,
           [&](size_t row, const double* values, const double*) {
             double* result = out + row * cells;
             for (size_t cell = 0; cell < cells; ++cell) result[cell] = values[cell * kShapleyRows];
             for (size_t output = 0; output < walk.means.size(); ++output)
               result[(output + 1) * width - 1] = walk.means[output];
           });
}

void explain_pairs(const Context& context, const Forest& forest,
                   const std::vector<FieldReader>& readers, size_t rows,
                   const std::vector<uint32_t>& column_of, size_t width, double* out) {
  ForestWalk walk(forest, column_of, width);
  walk.list_pairs();
  const std::vector<PairSlots::value_type> slots(walk.slots.begin(), walk.slots.end());
  const size_t outputs = walk.means.size();
  const auto take = [&](size_t row, const double* values, const double* indices) {
    const auto cell = [&](size_t output, size_t first, size_t second) -> double& {
      return out[((row * outputs + output) * width + first) * width + second];
    };
    std::fill_n(&cell(0, 0, 0), outputs * width * width, 0.0);
    for (size_t output = 0; output < outputs; ++output) {
      for (size_t column = 0; column + 1 < width; ++column)
        cell(output, column, column) = values[(output * width + column) * kShapleyRows];
      cell(output, width - 1, width - 1) = walk.means[output];
    }
    for (const auto& [place, slot] : slots) {
      const auto [output, first, second] = place;
      const double half = indices[slot * kShapleyRows] / 2;
      cell(output, first, second) = cell(output, second, first) = half;
      cell(output, first, first) -= half;
      cell(output, second, second) -= half;
    }
  };
  walk.run(context, readers, rows, kPairSliceRows, take);
}

std::vector<const Tree*> distinct_trees(const Forest& forest) {
  std::vector<const Tree*> trees;
  for (const Tree& tree : forest.trees) {
    if (!continues_earlier_tree(tree)) trees.push_back(&tree);
  }
  return trees;
}

void find_leaves(const Context& context, const Forest& forest,
                 const std::vector<FieldReader>& readers, size_t rows, int32_t* out) {
  const UsedFeatures used(forest, readers.size());
  const std::vector<const Tree*> trees = distinct_trees(forest);
  for_each_slice(context, rows, kExplainSliceRows, [&](Range slice, size_t) {
    Buffer<double> values(used.features.size() * kExplainSliceRows);
    used.read(readers, RowSet(rows), slice, values.data(), kExplainSliceRows);
    for (size_t index = 0; index < trees.size(); ++index) {
      const Tree& tree = *trees[index];
      for (size_t row = 0; row < slice.size(); ++row) {
        int32_t at = tree.root();
        while (at >= 0) {
          const Node& node = tree.nodes[at];
          const double value = values[used.places[node.feature] * kExplainSliceRows + row];
          at = goes_left(node, value, readers[node.feature].gives_codes()) ? node.left : node.right;
        }
        out[(slice.begin + row) * trees.size() + index] =
            tree.leaf_numbers.empty() ? ~at : tree.leaf_numbers[~at];
      }
    }
  });
}

}  // namespace gradfold
