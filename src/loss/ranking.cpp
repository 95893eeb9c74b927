#include "loss/ranking.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/random.h"
#include "core/text.h"
#include "kernels/pair_lambdas.h"

namespace gradfold {
namespace {

constexpr size_t kUsualTruncation = 30;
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

class Gains {
 public:
  explicit Gains(const LossSpec& options)
      : gains_(label_gains(options)), best_first_(gains_.size()) {
    std::iota(best_first_.begin(), best_first_.end(), 0);
    std::ranges::sort(best_first_, [&](size_t a, size_t b) { return gains_[a] > gains_[b]; });
  }

  size_t size() const { return gains_.size(); }
  double operator[](size_t relevance) const { return gains_[relevance]; }

  double best_dcg(const Targets& targets, std::span<const uint32_t> rows, size_t top) const {
    std::vector<size_t> counts(size());
    for (const uint32_t row : rows) ++counts[static_cast<size_t>(targets.values[row])];
    double dcg = 0;
    size_t place = 0;
    for (const size_t relevance : best_first_) {
      for (size_t i = 0; i < counts[relevance] && place < top; ++i)
        dcg += gains_[relevance] * discount(place++);
    }
    return dcg;
  }

 private:
  std::vector<double> gains_;
  std::vector<size_t> best_first_;
};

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

// Turns exponents into their exponentials as fractions of the largest, whose exponent it returns.
double exponentiate(std::vector<double>& values) {
  const double largest = std::ranges::max(values);
  for (double& value : values) value = portable_exp(value - largest);
  return largest;
}

void to_shares(std::vector<double>& values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= total;
}

// Adds two terms of the series for the inverse hessian of a softmax with these chances, so that
// dividing the result by the hessian's diagonal comes near a whole Newton step.
void add_newton_terms(const std::vector<double>& chances, std::vector<double>& gradients) {
  std::vector<double> terms = gradients;
  for (int order = 0; order < 2; ++order) {
    // A row's term is taken from the total again, which is inexact if its chance is nearly 1.
    for (size_t i = 0; i < terms.size(); ++i) terms[i] /= std::max(1 - chances[i], 1e-9);
    const double total = std::accumulate(terms.begin(), terms.end(), 0.0);
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i] = chances[i] * (total - terms[i]);
      gradients[i] += terms[i];
    }
  }
}

}  // namespace

std::vector<double> label_gains(const LossSpec& options) {
  std::vector<double> gains;
  for (const std::string& item : *options.label_gain) {
    gains.push_back(parse_number(trim(item)).value_or(-1));
    if (!(gains.back() >= 0 && gains.back() <= 1e300))
      fail_usage("label_gain must hold numbers from 0; got {}", quote(item));
  }
  if (options.label_gain.is_set() && gains.empty()) fail_usage("label_gain holds no number");
  for (size_t grade = 0; !options.label_gain.is_set() && grade <= kHighestRelevance; ++grade)
    gains.push_back(static_cast<double>((int64_t{1} << grade) - 1));
  return gains;
}

void lambda_gradients(const Context& context, const Targets& targets, const LossSpec& options,
                      GradientArrays arrays) {
  const Gains gains(options);
  const size_t top = options.lambdarank_truncation_level.value_or(kUsualTruncation);
  const bool normalises = options.lambdarank_norm.value_or(true);
  const double slope = options.sigmoid.value_or(1);
  for_each_slice(context, targets.groups.count(), kSliceQueries, [&](Range queries, size_t) {
    Ranked ranked;
    std::vector<float> floats;
    for (size_t query = queries.begin; query < queries.end; ++query) {
      const std::span<const uint32_t> rows = targets.groups[query];
      rank(targets, rows, arrays.scores, ranked);
      const double best = gains.best_dcg(targets, rows, top);
      const size_t room = round_up(rows.size(), kernels::kPairLanes);
      floats.assign(6 * room, 0);
      const auto plane = [&](size_t index) { return &floats[index * room]; };
      const kernels::RankedRows list{rows.size(), plane(0), plane(1), plane(2),
                                     plane(3),    plane(4), plane(5)};
      for (size_t place = 0; place < rows.size() && best > 0; ++place) {
        const double score = ranked[0].key - ranked[place].key;
        // With equal scores, the kernel weighs no pair by its distance.
        list.scores[place] = normalises ? static_cast<float>(score) : 0;
        list.odds[place] = static_cast<float>(portable_exp(std::max(slope * score, -80.0)));
        list.gains[place] = static_cast<float>(gains[relevance_of(ranked[place])] / best);
        list.discounts[place] = static_cast<float>(discount(place));
      }
      const double total = best > 0 ? slope * kernels::add_pair_lambdas(list, top) : 0;
      average_among_equals(ranked, list);
      // A query with many pairs would otherwise outweigh the rest.
      const double scale = slope * (normalises && total > 1e-9 ? log_two(1 + total) / total : 1);
      for (size_t place = 0; place < rows.size(); ++place) {
        const size_t row = row_of(ranked[place]);
        arrays.gradients[row] =
            static_cast<float>(list.gradients[place] * scale * targets.weight(row));
        arrays.hessians[row] =
            static_cast<float>(list.hessians[place] * slope * scale * targets.weight(row));
      }
    }
  });
}

void xendcg_gradients(const Context& context, const Targets& targets, const Round& round,
                      GradientArrays arrays) {
  constexpr double kLn2 = kLn2High + kLn2Low;
  const Random random(round.seed, Purpose::kWeights, round.number);
  std::vector<double> draws(targets.rows());
  targets.workers.for_each_part({0, draws.size()}, [&](Range rows, size_t shift) {
    for (size_t row = rows.begin; row < rows.end; ++row) draws[row] = random.uniform(row + shift);
  });
  for_each_slice(context, targets.groups.count(), kSliceQueries, [&](Range queries, size_t) {
    std::vector<double> chances;
    std::vector<double> shares;
    for (size_t query = queries.begin; query < queries.end; ++query) {
      const std::span<const uint32_t> rows = targets.groups[query];
      chances.clear();
      shares.clear();
      for (const uint32_t row : rows) {
        chances.push_back(arrays.scores[row]);
        shares.push_back(kLn2 * targets.values[row]);
      }
      exponentiate(chances);
      to_shares(chances);
      const double unit = portable_exp(-exponentiate(shares));
      for (size_t i = 0; i < rows.size(); ++i) shares[i] -= unit * draws[rows[i]];
      to_shares(shares);
      std::vector<double>& gradients = shares;
      for (size_t i = 0; i < rows.size(); ++i) gradients[i] = chances[i] - shares[i];
      add_newton_terms(chances, gradients);
      for (size_t i = 0; i < rows.size(); ++i) {
        const double weight = targets.weight(rows[i]);
        arrays.gradients[rows[i]] = static_cast<float>(gradients[i] * weight);
        arrays.hessians[rows[i]] = static_cast<float>(chances[i] * (1 - chances[i]) * weight);
      }
    }
  });
}

std::vector<double> with_biases(const Targets& targets, const double* scores,
                                std::vector<double>& biases) {
  const std::vector<double>& positions = targets.positions;
  if (biases.empty()) {
    const double last = positions.empty() ? 0 : std::ranges::max(positions);
    biases.resize(targets.workers.largest(static_cast<size_t>(last)) + 1);
  }
  std::vector<double> sums(positions.size());
  for (size_t row = 0; row < sums.size(); ++row)
    sums[row] = scores[row] + biases[static_cast<size_t>(positions[row])];
  return sums;
}

void step_biases(const Targets& targets, GradientArrays arrays, double rate, double penalty,
                 std::vector<double>& biases) {
  constexpr double kLeastCurvature = 0.001;
  std::vector<ExactSum> sums(2 * biases.size());  // each position's gradient, and then its hessian
  for (size_t row = 0; row < targets.rows(); ++row) {
    const auto position = static_cast<size_t>(targets.positions[row]);
    sums[2 * position].add(arrays.gradients[row] + penalty * biases[position]);
    sums[2 * position + 1].add(arrays.hessians[row] + penalty);
  }
  targets.workers.merge(std::span(sums));
  for (size_t position = 0; position < biases.size(); ++position) {
    biases[position] -=
        rate * sums[2 * position].value() / (sums[2 * position + 1].value() + kLeastCurvature);
  }
}

double mean_ndcg(const Context& context, const Targets& targets, const LossSpec& options,
                 const double* scores, size_t top) {
  const Gains gains(options);
  for (const double value : targets.values) {
    if (value >= 0 && value < static_cast<double>(gains.size()) && value == std::floor(value))
      continue;
    fail(
        "ndcg needs relevances that are whole numbers from 0 to {}, or a longer label_gain; got {}",
        gains.size() - 1, value);
  }
  return mean_over_queries(context, targets, scores, [&](auto rows, const Ranked& ranked) {
    const double best = gains.best_dcg(targets, rows, top);
    double dcg = 0;
    for (size_t place = 0; place < std::min(top, ranked.size());) {
      const Range tie = tie_from(ranked, place);
      double tied_gains = 0;
      for (size_t i = tie.begin; i < tie.end; ++i) tied_gains += gains[relevance_of(ranked[i])];
      for (; place < std::min(top, tie.end); ++place)
        dcg += tied_gains / static_cast<double>(tie.size()) * discount(place);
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
