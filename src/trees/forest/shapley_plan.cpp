#include "trees/forest/shapley_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace gradfold {

using kernels::ShapleyEdge;

// Newton's method on the Legendre polynomial, from the usual first guesses.
Quadrature::Quadrature(size_t count) {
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

EdgeWalk::EdgeWalk(const Tree& tree, const std::vector<uint32_t>& column_of) {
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

void EdgeWalk::list_pairs(uint32_t output, PairSlots& slots) {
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

void EdgeWalk::tabulate(const Quadrature& rule, std::vector<kernels::ShapleyPoint>& table) const {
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

ShapleyPlan::ShapleyPlan(const Forest& forest, const std::vector<uint32_t>& column_of)
    : means(forest.base) {
  for (const Tree& tree : forest.trees) {
    const EdgeWalk& walk = walks.emplace_back(tree, column_of);
    rules.try_emplace(walk.points, walk.points);
    means[tree.output] += walk.mean;
  }
}

}  // namespace gradfold
