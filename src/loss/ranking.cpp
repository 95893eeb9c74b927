#include "loss/ranking.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/exact_sum.h"
#include "kernels/pair_lambdas.h"

namespace gradfold {
namespace {

constexpr size_t kTruncation = 30;
constexpr size_t kSliceQueries = 32;

double log_two(double x) { return portable_log(x) / (kLn2High + kLn2Low); }

double discount(size_t place) {
  static constexpr auto kFirst = [] {
    std::array<double, 1024> table{};
    for (size_t i = 0; i < table.size(); ++i)
      table[i] = (kLn2High + kLn2Low) / portable_log(static_cast<double>(i + 2));
    return table;
  }();
  return place < kFirst.size() ? kFirst[place] : 1 / log_two(static_cast<double>(place + 2));
}

double gain_of(double relevance) {
  return static_cast<double>((int64_t{1} << static_cast<int>(relevance)) - 1);
}

double best_dcg(const Targets& targets, std::span<const uint32_t> rows, size_t top) {
  std::array<size_t, kHighestRelevance + 1> counts{};
  for (const uint32_t row : rows) ++counts[static_cast<size_t>(targets.values[row])];
  double dcg = 0;
  size_t place = 0;
  for (size_t relevance = kHighestRelevance; relevance > 0; --relevance) {
    for (size_t i = 0; i < counts[relevance] && place < top; ++i)
      dcg += gain_of(static_cast<double>(relevance)) * discount(place++);
  }
  return dcg;
}

// A query's rows, best score first and then least relevant first. A `value` holds the relevance
// above the 32 bits of the row.
using Ranked = std::vector<kernels::Keyed>;

void rank(const Targets& targets, std::span<const uint32_t> rows, const double* scores,
          Ranked& ranked) {
  ranked.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    ranked[i] = {targets.values[rows[i]] * 0x1p32 + rows[i], -scores[rows[i]]};
  kernels::sort_keyed(ranked);
}

size_t row_of(const kernels::Keyed& item) { return static_cast<int64_t>(item.value) & UINT32_MAX; }
int relevance_of(const kernels::Keyed& item) {
  return static_cast<int>(static_cast<int64_t>(item.value) >> 32);
}

// The places from `first` on that have the same score as `first`.
Range tie_from(const Ranked& ranked, size_t first) {
  size_t end = first + 1;
  while (end < ranked.size() && ranked[end].key == ranked[first].key) ++end;
  return {first, end};
}

// Gives rows of the same score and relevance the mean of their derivatives.
void average_among_equals(const Ranked& ranked, const kernels::RankedRows& list) {
  for (size_t first = 0, end = 1; first < ranked.size(); first = end++) {
    while (end < ranked.size() && ranked[end].key == ranked[first].key &&
           relevance_of(ranked[end]) == relevance_of(ranked[first]))
      ++end;
    if (end - first == 1) continue;
    for (float* values : {list.gradients, list.hessians}) {
      const double sum = std::accumulate(values + first, values + end, 0.0);
      std::fill(values + first, values + end,
                static_cast<float>(sum / static_cast<double>(end - first)));
    }
  }
}

template <class OfQuery>
double mean_over_queries(const Context& context, const Targets& targets, const double* scores,
                         const OfQuery& of_query) {
  const auto add_queries = [&](Range queries) {
    ExactMean part;
    Ranked ranked;
    for (size_t query = queries.begin; query < queries.end; ++query) {
      const std::span<const uint32_t> rows = targets.groups[query];
      rank(targets, rows, scores, ranked);
      double weight = 0;
      for (const uint32_t row : rows) weight += targets.weight(row);
      part.add(of_query(rows, ranked), weight / static_cast<double>(rows.size()));
    }
    return part;
  };
  return fold_slices<ExactMean>(context, targets.groups.count(), 8 * kSliceQueries, add_queries)
      .value();
}

}  // namespace

void lambda_gradients(const Context& context, const Targets& targets, GradientArrays arrays) {
  for_each_slice(context, targets.groups.count(), kSliceQueries, [&](Range queries, size_t) {
    Ranked ranked;
    std::vector<float> floats;
    for (size_t query = queries.begin; query < queries.end; ++query) {
      const std::span<const uint32_t> rows = targets.groups[query];
      rank(targets, rows, arrays.scores, ranked);
      const double best = best_dcg(targets, rows, kTruncation);
      const size_t room = round_up(rows.size(), kernels::kPairLanes);
      floats.assign(6 * room, 0);
      const auto plane = [&](size_t index) { return &floats[index * room]; };
      const kernels::RankedRows list{rows.size(), plane(0), plane(1), plane(2),
                                     plane(3),    plane(4), plane(5)};
      for (size_t place = 0; place < rows.size() && best > 0; ++place) {
        const double score = ranked[0].key - ranked[place].key;
        list.scores[place] = static_cast<float>(score);
        list.odds[place] = static_cast<float>(portable_exp(std::max(score, -80.0)));
        list.gains[place] =
            static_cast<float>(gain_of(targets.values[row_of(ranked[place])]) / best);
        list.discounts[place] = static_cast<float>(discount(place));
      }
      const double total = best > 0 ? kernels::add_pair_lambdas(list, kTruncation) : 0;
      average_among_equals(ranked, list);
      // A query with many pairs would otherwise outweigh the rest.
      const double scale = total > 1e-9 ? log_two(1 + total) / total : 1;
      for (size_t place = 0; place < rows.size(); ++place) {
        const size_t row = row_of(ranked[place]);
        arrays.gradients[row] =
            static_cast<float>(list.gradients[place] * scale * targets.weight(row));
        arrays.hessians[row] =
            static_cast<float>(list.hessians[place] * scale * targets.weight(row));
      }
    }
  });
}

double mean_ndcg(const Context& context, const Targets& targets, const double* scores, size_t top) {
  return mean_over_queries(context, targets, scores, [&](auto rows, const Ranked& ranked) {
    const double best = best_dcg(targets, rows, top);
    double dcg = 0;
    for (size_t place = 0; place < std::min(top, ranked.size());) {
      const Range tie = tie_from(ranked, place);
      double gains = 0;
      for (size_t i = tie.begin; i < tie.end; ++i) gains += gain_of(relevance_of(ranked[i]));
      for (; place < std::min(top, tie.end); ++place)
        dcg += gains / static_cast<double>(tie.size()) * discount(place);
    }
    return best > 0 ? dcg / best : 1;
  });
}

double mean_average_precision(const Context& context, const Targets& targets, const double* scores,
                              size_t top) {
  return mean_over_queries(context, targets, scores, [&](auto /*rows*/, const Ranked& ranked) {
    double hits = 0;
    double sum = 0;
    for (Range tie; tie.end < ranked.size();) {
      tie = tie_from(ranked, tie.end);
      double tied_hits = 0;
      for (size_t i = tie.begin; i < tie.end; ++i) tied_hits += relevance_of(ranked[i]) > 0 ? 1 : 0;
      // The chance that a place in the tie holds a hit, and that another does given the first.
      const auto size = static_cast<double>(tie.size());
      const double chance = tied_hits / size;
      const double other_chance = (tied_hits - 1) / std::max(size - 1, 1.0);
      for (size_t place = tie.begin; place < std::min(top, tie.end); ++place) {
        const double above = hits + static_cast<double>(place - tie.begin) * other_chance;
        sum += chance * (above + 1) / static_cast<double>(place + 1);
      }
      hits += tied_hits;
    }
    return hits > 0 ? sum / std::min(hits, static_cast<double>(top)) : 1;
  });
}

}  // namespace gradfold
