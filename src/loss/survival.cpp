#include "loss/survival.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/exact_sum.h"

namespace gradfold {
namespace {

constexpr size_t kHazardSliceRows = 8192;
constexpr double kLogRootOfTwoPi = 0.91893853320467274178;

double log_positive(double x) { return portable_log(std::clamp(x, 1e-300, 1e300)); }

// log(1 − e^x), for an x below 0.
double log_complement(double x) {
  return log_positive(x > -1e-5 ? -x * (1 + x * (0.5 + x / 6)) : 1 - portable_exp(x));
}

// The logarithm of the chance that a standard normal value lies above z.
double log_normal_tail(double z) {
  if (z < 0) return log_complement(log_normal_tail(-z));
  const double log_density = -z * z / 2 - kLogRootOfTwoPi;
  if (z < 3) {
    // The area from 0 to z is the density times z + z³/3 + z⁵/(3·5) + ...
    double sum = z;
    double term = z;
    for (int odd = 3; term > 1e-17 * sum; odd += 2) {
      term *= z * z / odd;
      sum += term;
    }
    return portable_log(0.5 - portable_exp(log_density) * sum);
  }
  // Laplace's continued fraction for the density over the tail.
  double ratio = z;
  for (int depth = 40; depth > 0; --depth) ratio = z + depth / ratio;
  return log_density - portable_log(ratio);
}

// The rows that share a time.
struct RiskSet {
  Range places;        // in the order of the times
  double events = 0;   // the weight of those that ended
  double at_risk = 0;  // the weighted hazard ratios of these rows and all later ones
};

// Returns them with the latest first.
std::vector<RiskSet> risk_sets(const Targets& targets, const double* ratios) {
  const std::vector<uint32_t>& order = targets.order();
  std::vector<RiskSet> sets;
  double at_risk = 0;
  for (size_t place = order.size(); place-- > 0;) {
    const size_t row = order[place];
    if (sets.empty() || targets.values[row] != targets.values[order[place + 1]])
      sets.push_back({{place, place + 1}});
    at_risk += targets.weight(row) * ratios[row];
    sets.back().places.begin = place;
    sets.back().at_risk = at_risk;
    if (lifetime_of(targets, row).has_ended()) sets.back().events += targets.weight(row);
  }
  return sets;
}

// Weights by rank, whose sums below a rank take logarithmic time: a Fenwick tree.
class RankTotals {
 public:
  explicit RankTotals(size_t ranks) : sums_(ranks + 1) {}

  void add(size_t rank, double weight) {
    for (size_t at = rank + 1; at < sums_.size(); at += at & -at) sums_[at] += weight;
  }
  double below(size_t rank) const {
    double sum = 0;
    for (size_t at = rank; at > 0; at &= at - 1) sum += sums_[at];
    return sum;
  }

 private:
  std::vector<double> sums_;
};

}  // namespace

void cox_gradients(const Context& context, const Targets& targets, GradientArrays arrays) {
  const size_t rows = targets.rows();
  const double largest = *std::max_element(arrays.scores, arrays.scores + rows);
  std::vector<double> ratios(rows);
  for_each_slice(context, rows, kHazardSliceRows, [&](Range slice, size_t) {
    // The floor keeps the square of a risk set's total above 0.
    for (size_t row = slice.begin; row < slice.end; ++row)
      ratios[row] = portable_exp(std::max(arrays.scores[row] - largest, -200.0));
  });
  const std::vector<RiskSet> sets = risk_sets(targets, ratios.data());
  const std::vector<uint32_t>& order = targets.order();
  double baseline = 0;  // the cumulative hazard
  double squares = 0;
  for (size_t index = sets.size(); index-- > 0;) {
    const auto& [places, events, at_risk] = sets[index];
    baseline += events / at_risk;
    squares += events / at_risk / at_risk;
    for (size_t place = places.begin; place < places.end; ++place) {
      const size_t row = order[place];
      const double risk = targets.weight(row) * ratios[row];
      const double observed = lifetime_of(targets, row).has_ended() ? targets.weight(row) : 0;
      arrays.gradients[row] = static_cast<float>(risk * baseline - observed);
      arrays.hessians[row] = static_cast<float>(std::max(risk * (baseline - risk * squares), 0.0));
    }
  }
}

double cox_loss(const Targets& targets, const double* ratios) {
  const std::vector<uint32_t>& order = targets.order();
  ExactMean mean;
  for (const RiskSet& set : risk_sets(targets, ratios)) {
    for (size_t place = set.places.begin; place < set.places.end; ++place) {
      const size_t row = order[place];
      if (lifetime_of(targets, row).has_ended())
        mean.add(log_positive(set.at_risk) - log_positive(ratios[row]), targets.weight(row));
    }
  }
  return mean.value();
}

double concordance(const Targets& targets, const double* predictions, double direction) {
  const size_t rows = targets.rows();
  std::vector<kernels::Keyed> items(rows);
  for (size_t row = 0; row < rows; ++row)
    items[row] = {.value = static_cast<double>(row), .key = -direction * predictions[row]};
  kernels::sort_keyed(items);
  std::vector<size_t> ranks(rows);  // from the row that is expected to last longest
  for (size_t place = 0, rank = 0; place < rows; ++place) {
    if (place > 0 && items[place].key != items[place - 1].key) ++rank;
    ranks[static_cast<size_t>(items[place].value)] = rank;
  }

  for (size_t row = 0; row < rows; ++row)
    items[row] = {.value = static_cast<double>(row), .key = -lifetime_of(targets, row).time()};
  kernels::sort_keyed(items);
  RankTotals later(rows);
  double agreeing = 0;
  double comparable = 0;
  for (size_t first = 0, end = 1; first < rows; first = end++) {
    while (end < rows && items[end].key == items[first].key) ++end;
    const auto for_each_tied = [&](bool has_ended, const auto& visit) {
      for (size_t place = first; place < end; ++place) {
        const auto row = static_cast<size_t>(items[place].value);
        if (lifetime_of(targets, row).has_ended() == has_ended)
          visit(ranks[row], targets.weight(row));
      }
    };
    const auto add = [&](size_t rank, double weight) { later.add(rank, weight); };
    // A row that is censored at the time of an event has outlasted it.
    for_each_tied(false, add);
    for_each_tied(true, [&](size_t rank, double weight) {
      agreeing += weight * (later.below(rank) + later.below(rank + 1)) / 2;
      comparable += weight * later.below(rows);
    });
    for_each_tied(true, add);
  }
  return agreeing / comparable;
}

AftLoss::AftLoss(const LossSpec& options)
    : noise_(*options.aft_distribution == "logistic"  ? Noise::kLogistic
             : *options.aft_distribution == "extreme" ? Noise::kExtreme
                                                      : Noise::kNormal),
      scale_(options.aft_scale.value_or(1)) {}

AftLoss::Terms AftLoss::exactly(double z) const {
  if (noise_ == Noise::kNormal) return {z * z / 2 + kLogRootOfTwoPi, -z, 1};
  if (noise_ == Noise::kLogistic)
    return {softplus(z) + softplus(-z), 1 - 2 * sigmoid(z), 2 * sigmoid(z) * sigmoid(-z)};
  const double power = portable_exp(z);
  return {power - z, 1 - power, power};
}

double AftLoss::log_above(double z) const {
  if (noise_ == Noise::kNormal) return log_normal_tail(z);
  return noise_ == Noise::kLogistic ? -softplus(z) : -portable_exp(z);
}

double AftLoss::log_below(double z) const {
  if (noise_ != Noise::kExtreme) return log_above(-z);
  return z < -40 ? z : log_complement(-portable_exp(z));
}

AftLoss::Terms AftLoss::between(double low, double high) const {
  // The chance is a difference of two tails, on the side where those are small.
  const bool from_above = low > 0 || std::isinf(high);
  const auto log_tail = [&](double z) { return from_above ? log_above(z) : log_below(z); };
  const double inner = from_above ? low : high;
  const double outer = from_above ? high : low;
  double log_chance = log_tail(inner);
  if (std::isfinite(outer)) log_chance += log_complement(log_tail(outer) - log_chance);
  Terms terms{-log_chance};
  for (const auto& [z, sign] : {std::pair(low, -1), std::pair(high, 1)}) {
    if (std::isinf(z)) continue;
    const Terms edge = exactly(z);
    if (edge.value + log_chance > 700) continue;  // the density there is as good as 0
    const double density = sign * portable_exp(-edge.value - log_chance);
    terms.gradient += density;
    terms.hessian -= density * edge.gradient;
  }
  terms.hessian = std::max(terms.hessian + terms.gradient * terms.gradient, 0.0);
  return terms;
}

AftLoss::Terms AftLoss::at(double score, Lifetime life) const {
  if (life.lower == 0 && !life.has_ended()) return {};
  double low = life.lower > 0 ? (log_positive(life.lower) - score) / scale_ : -HUGE_VAL;
  double high = life.has_ended() ? (log_positive(life.upper) - score) / scale_ : HUGE_VAL;
  // Further out than this the derivatives would be lost in rounding, so they stay as they are here.
  const double reach = noise_ == Noise::kExtreme ? 12 : 1000;
  const double excess = std::max(low - reach, 0.0) + std::min(high + 1000, 0.0);
  low -= excess;
  high -= excess;
  const bool is_narrow = high - low < 1e-5;
  Terms terms = is_narrow ? exactly(low / 2 + high / 2) : between(low, high);
  if (is_narrow) {
    terms.value +=
        life.lower == life.upper ? log_positive(scale_ * life.lower) : -log_positive(high - low);
  }
  return {terms.value - excess * terms.gradient, terms.gradient / scale_,
          terms.hessian / (scale_ * scale_)};
}

void AftLoss::gradients(const Targets& targets, Range rows, GradientArrays arrays) const {
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const Terms terms = at(arrays.scores[row], lifetime_of(targets, row));
    arrays.gradients[row] = static_cast<float>(terms.gradient * targets.weight(row));
    arrays.hessians[row] = static_cast<float>(terms.hessian * targets.weight(row));
  }
}

// Newton's method from the mean logarithm. A step's bound halves whenever it turns back.
double AftLoss::best_constant(const Targets& targets) const {
  ExactMean logs;
  for (size_t row = 0; row < targets.rows(); ++row) {
    if (const double time = lifetime_of(targets, row).time(); time > 0)
      logs.add(log_positive(time), targets.weight(row));
  }
  double score = targets.workers.merged(logs).value();
  double bound = std::max(scale_, 1.0);
  double step = 0;
  for (int round = 0; round < 30; ++round) {
    ExactSum gradient;
    ExactSum hessian;
    for (size_t row = 0; row < targets.rows(); ++row) {
      const Terms terms = at(score, lifetime_of(targets, row));
      gradient.add(terms.gradient * targets.weight(row));
      hessian.add(terms.hessian * targets.weight(row));
    }
    gradient = targets.workers.merged(gradient);
    hessian = targets.workers.merged(hessian);
    const double newton = -gradient.value() / std::max(hessian.value(), 1e-300);
    if (newton * step < 0) bound /= 2;
    step = std::clamp(newton, -bound, bound);
    score += step;
    if (std::fabs(step) < 0.01 * scale_) break;
  }
  return score;
}

}  // namespace gradfold
