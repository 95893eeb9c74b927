#include "kernels/shapley.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/shapley.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// What the walk holds for the edge at one depth. The last two are (points, rows).
struct Level {
  double* edge;  // its index
  double* follows;
  double* product;
  double* leaves;  // the sum of value × product over those below
};

void add_shapley(std::span<const ShapleyEdge> edges, const ShapleyPair* pairs,
                 const ShapleyPoint* table, size_t points, const double* lefts, double* scratch,
                 double* sums, double* pair_sums) {
  const hn::CappedTag<double, kShapleyRows> d;
  const auto one = hn::Set(d, 1);
  const auto level = [=](size_t depth) {
    double* first = scratch + depth * shapley_scratch(0, points);
    return Level{first, first + kShapleyRows, first + 2 * kShapleyRows,
                 first + (2 + points) * kShapleyRows};
  };
  std::fill_n(level(0).follows, (1 + points) * kShapleyRows, 1.0);

  // The edge's product and leaves have served by now, so they hold the terms that its pairs share.
  const auto add_pairs = [&](const Level here, size_t index) HWY_ATTR {
    const ShapleyEdge& edge = edges[index];
    const double* followed = level(edge.earlier).follows;
    double* terms = here.leaves;
    double* if_strays = here.product;
    for (size_t row = 0; row < kShapleyRows; row += hn::Lanes(d)) {
      const auto follows = hn::Eq(hn::LoadU(d, here.follows + row), one);
      auto sum = hn::Zero(d);
      for (size_t k = 0, at = row; k < points; ++k, at += kShapleyRows) {
        const ShapleyPoint& point = table[index * points + k];
        const auto weight = hn::IfThenElse(follows, hn::Set(d, point.weight_follows),
                                           hn::Set(d, point.weight_strays));
        const auto term =
            hn::Mul(hn::Mul(hn::LoadU(d, terms + at), weight), hn::LoadU(d, followed + row));
        hn::StoreU(term, d, terms + at);
        sum = hn::Add(sum, hn::Mul(term, hn::Set(d, point.ratio_strays)));
      }
      hn::StoreU(sum, d, if_strays + row);
    }
    for (const ShapleyPair pair : std::span(pairs + edge.first_pair, edge.pairs)) {
      const Level other = level(pair.depth);
      const ShapleyPoint* ratios = table + static_cast<size_t>(*other.edge) * points;
      for (size_t row = 0; row < kShapleyRows; row += hn::Lanes(d)) {
        auto sum = hn::Zero(d);
        for (size_t k = 0, at = row; k < points; ++k, at += kShapleyRows)
          sum =
              hn::Add(sum, hn::Mul(hn::LoadU(d, terms + at), hn::Set(d, ratios[k].ratio_follows)));
        sum = hn::IfThenElse(hn::Eq(hn::LoadU(d, other.follows + row), one), sum,
                             hn::LoadU(d, if_strays + row));
        double* total = pair_sums + pair.slot * kShapleyRows + row;
        hn::StoreU(hn::Add(hn::LoadU(d, total), sum), d, total);
      }
    }
  };

  const auto leave = [&](size_t depth) HWY_ATTR {
    const Level here = level(depth);
    const Level above = level(depth - 1);
    const auto index = static_cast<size_t>(*here.edge);
    const ShapleyEdge& edge = edges[index];
    const double* followed = level(edge.earlier).follows;
    for (size_t row = 0; row < kShapleyRows; row += hn::Lanes(d)) {
      const auto follows = hn::Eq(hn::LoadU(d, here.follows + row), one);
      auto sum = hn::Zero(d);
      for (size_t k = 0, at = row; k < points; ++k, at += kShapleyRows) {
        const ShapleyPoint& point = table[index * points + k];
        const auto below = hn::LoadU(d, here.leaves + at);
        sum = hn::Add(sum, hn::Mul(below, hn::IfThenElse(follows, hn::Set(d, point.weight_follows),
                                                         hn::Set(d, point.weight_strays))));
        hn::StoreU(edge.right ? hn::Add(hn::LoadU(d, above.leaves + at), below) : below, d,
                   above.leaves + at);
      }
      double* total = sums + edge.column * kShapleyRows + row;
      hn::StoreU(hn::Add(hn::LoadU(d, total), hn::Mul(sum, hn::LoadU(d, followed + row))), d,
                 total);
    }
    if (edge.pairs > 0) add_pairs(here, index);
  };

  size_t depth = 0;
  for (size_t index = 0; index < edges.size(); ++index) {
    const ShapleyEdge& edge = edges[index];
    for (; depth >= edge.depth; --depth) leave(depth);
    const Level above = level(depth);
    const Level here = level(++depth);
    *here.edge = static_cast<double>(index);
    const double* before = level(edge.earlier).follows;
    double* result = edge.to_leaf ? here.leaves : here.product;
    const auto scale = hn::Set(d, edge.to_leaf ? edge.value : 1);
    for (size_t row = 0; row < kShapleyRows; row += hn::Lanes(d)) {
      const auto followed = hn::Eq(hn::LoadU(d, before + row), one);
      const auto follows =
          hn::And(followed, hn::Eq(hn::LoadU(d, lefts + edge.node * kShapleyRows + row),
                                   hn::Set(d, edge.right ? 0 : 1)));
      hn::StoreU(hn::IfThenElseZero(follows, one), d, here.follows + row);
      for (size_t k = 0, at = row; k < points; ++k, at += kShapleyRows) {
        const ShapleyPoint& point = table[index * points + k];
        const auto factor = hn::IfThenElse(follows, hn::Set(d, point.factor_follows),
                                           hn::IfThenElse(followed, hn::Set(d, point.factor_strays),
                                                          hn::Set(d, point.factor_strayed)));
        hn::StoreU(hn::Mul(hn::Mul(hn::LoadU(d, above.product + at), factor), scale), d,
                   result + at);
      }
    }
  }
  for (; depth > 0; --depth) leave(depth);
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(add_shapley);

void add_shapley(std::span<const ShapleyEdge> edges, const ShapleyPair* pairs,
                 const ShapleyPoint* table, size_t points, const double* lefts, double* scratch,
                 double* sums, double* pair_sums) {
  HWY_DYNAMIC_DISPATCH(add_shapley)(edges, pairs, table, points, lefts, scratch, sums, pair_sums);
}

}  // namespace gradfold::kernels
#endif
