// A leaf of value v, whose path passes a fraction z of the training rows and o (1 or 0) of this row
// at each of its features, gives feature i the Shapley value
//   v (o_i − z_i) ∫ Π q_j(t) dt over the other features, from 0 to 1,
//   with q_j = z_j (1 − t) + o_j t.
// The integrand is a polynomial, so Gauss-Legendre quadrature at a few points is exact. One walk of
// the tree then multiplies the q down each path and sums the leaves back up, for many rows at once.
// With the ratio r_i = (o_i − z_i) / q_i, that value is v ∫ r_i Π q dt over all the features, and
// the interaction index of i and j is v ∫ r_i r_j Π q dt. Each edge takes the change that it makes
// to its feature's ratio, alone and times the ratio of each other feature above it.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "kernels/shapley.h"
#include "trees/forest/forest.h"

namespace gradfold {

// The slot of each output and two columns, ascending, that share a path in a tree.
using PairSlots = std::map<std::array<uint32_t, 3>, uint32_t>;

struct Quadrature {
  explicit Quadrature(size_t count);

  std::vector<double> points;  // in (0, 1)
  std::vector<double> weights;
};

// A tree's edges in depth-first order.
struct EdgeWalk {
  struct Fractions {
    double now;     // z of the edge's feature, as defined at the top, with this edge
    double before;  // and without it
  };

  // `column_of` has the column of the result that each feature adds to.
  EdgeWalk(const Tree& tree, const std::vector<uint32_t>& column_of);

  // Gives each edge a pair with every other column above it.
  void list_pairs(uint32_t output, PairSlots& slots);
  // Appends the quadrature's factors, as (edges, points).
  void tabulate(const Quadrature& rule, std::vector<kernels::ShapleyPoint>& table) const;

  std::vector<kernels::ShapleyEdge> edges;
  std::vector<kernels::ShapleyPair> pairs;
  std::vector<Fractions> fractions;
  size_t depth = 0;
  size_t points = 1;
  double mean = 0;
};

// All that explaining a forest needs that does not depend on the rows.
struct ShapleyPlan {
  ShapleyPlan(const Forest& forest, const std::vector<uint32_t>& column_of);

  std::vector<double> means;           // of the raw scores in training
  std::vector<EdgeWalk> walks;         // by tree
  std::map<size_t, Quadrature> rules;  // by their number of points
};

}  // namespace gradfold
