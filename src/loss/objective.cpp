#include "loss/objective.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/text.h"
#include "loss/custom.h"
#include "loss/ranking.h"
#include "loss/scales.h"

namespace gradfold {
namespace {

using enum ObjectiveSpec::Target;
using enum ObjectiveSpec::Form;
using Kind = Link::Kind;

constexpr TargetRange kFromZero{.low = 0, .description = "a number from 0 to 1e+18"};
constexpr TargetRange kAboveZero{.low = 1e-30, .description = "a number above 0, up to 1e+18"};
constexpr TargetRange kFractions{.low = 0, .high = 1, .description = "a probability from 0 to 1"};
constexpr TargetRange kFlags{0, 1, true, "0 or 1"};
constexpr TargetRange kGrades{0, kHighestRelevance, true, "a whole number from 0 to 30"};

constexpr auto kObjectives = std::to_array<ObjectiveSpec>({
    {"regression", kAmount, PointLoss::kSquared, Kind::kIdentity, "rmse mae"},
    {"absolute", kAmount, PointLoss::kQuantile, Kind::kIdentity, "mae rmse"},
    {"huber", kAmount, PointLoss::kHuber, Kind::kIdentity, "huber mae"},
    {"quantile", kAmount, PointLoss::kQuantile, Kind::kIdentity, "quantile"},
    {"poisson", kAmount, PointLoss::kPoisson, Kind::kExp, "poisson rmse", kFromZero},
    {"gamma", kAmount, PointLoss::kGamma, Kind::kExp, "gamma rmse", kAboveZero},
    {"tweedie", kAmount, PointLoss::kTweedie, Kind::kExp, "tweedie rmse", kFromZero},
    {"cross_entropy", kFraction, PointLoss::kLogistic, Kind::kSigmoid, "logloss", kFractions},
    {"multilabel", kFraction, PointLoss::kLogistic, Kind::kSigmoid, "logloss accuracy", kFlags},
    {"binary", kClass, PointLoss::kLogistic, Kind::kBinary, "logloss accuracy"},
    {"multiclass", kClass, PointLoss::kLogistic, Kind::kSoftmax, "logloss accuracy", {}, kSoftmax},
    {"lambdarank", kRelevance, PointLoss::kSquared, Kind::kIdentity, "ndcg", kGrades, kRanking},
});

constexpr size_t kSliceRows = 8192;
constexpr double kLeastFraction = 1e-15;
constexpr double kLeastMeanWeight = 1e-30;  // gradients are floats, which end near 1e-38
// In multiples of alpha. A hundred rounds at the usual learning rate move a score by ten alphas.
constexpr double kFarthestHuberTarget = 8;
constexpr double kLogOfAThousand = 6.9;

// For a loss with a log link, the variance grows as the mean to this power.
double variance_power(const PointLoss& loss) {
  return loss.kind == PointLoss::kPoisson ? 1 : loss.kind == PointLoss::kGamma ? 2 : loss.parameter;
}

std::vector<double> log_class_priors(const Targets& targets, size_t classes) {
  std::vector<ExactSum> class_weights(classes);
  for (size_t row = 0; row < targets.rows(); ++row)
    class_weights[static_cast<size_t>(targets.values[row])].add(targets.weight(row));
  targets.workers.merge(std::span(class_weights));
  ExactSum total;
  for (const ExactSum& weight : class_weights) total.merge(weight);
  std::vector<double> log_priors;
  log_priors.reserve(classes);
  for (const ExactSum& weight : class_weights)
    log_priors.push_back(portable_log(std::max(weight.value() / total.value(), kLeastFraction)));
  return log_priors;
}

}  // namespace

const ObjectiveSpec& objective_spec(std::string_view name) {
  for (const ObjectiveSpec& spec : kObjectives) {
    if (spec.name == name) return spec;
  }
  return kObjectives.front();
}

std::vector<double> alpha_values(const LossSpec& options) {
  std::vector<double> values;
  for (const std::string& item : *options.alpha) {
    const double value = parse_number(trim(item)).value_or(0);
    if (!(value > (values.empty() ? 0 : values.back())) || !std::isfinite(value))
      fail_usage("alpha must hold ascending numbers above 0; got {}", quote(item));
    values.push_back(value);
  }
  return values.empty() ? std::vector{kUsualAlpha} : values;
}

Objective::Objective(std::string_view name, size_t classes, size_t target_columns,
                     const LossSpec& options, const Custom* custom)
    : spec_(objective_spec(name)),
      scores_(spec_.form == kSoftmax ? classes : target_columns),
      custom_(custom != nullptr && custom->loss ? custom : nullptr) {
  if (spec_.form == kSoftmax) return;
  std::vector<double> parameters{name == "tweedie" ? options.tweedie_variance_power : 0.5};
  if (name == "huber" || name == "quantile") parameters = alpha_values(options);
  if (name == "quantile" && parameters.back() >= 1)
    fail_usage("a quantile must be below 1; alpha holds {}", parameters.back());
  if (parameters.size() > 1 && (name != "quantile" || target_columns > 1))
    fail_usage("alpha takes several values only for the quantiles of one target");
  scores_ *= parameters.size();
  for (size_t output = 0; output < scores_; ++output)
    losses_.push_back({spec_.loss, parameters[output % parameters.size()]});
}

Link Objective::link() const {
  const bool levels = losses_.size() > 1 && losses_[0].parameter < losses_[1].parameter;
  return {levels ? Kind::kSorted : spec_.link};
}

bool Objective::has_unit_hessian(const Targets& targets) const {
  return spec_.link == Kind::kIdentity && is_rowwise() && !targets.is_weighted();
}

double Objective::largest_step() const {
  return spec_.link == Kind::kIdentity && spec_.form != kRanking ? HUGE_VAL : 4;
}

double Objective::target_unit(const Targets& targets) const {
  if (custom_ != nullptr) return 1;
  if (spec_.link == Kind::kSigmoid) {
    double largest = 0;
    for (const double value : targets.values) largest = std::max(largest, value);
    largest = std::ranges::max(targets.workers.pool(std::vector{largest}));
    return largest > 0 ? snap_to_one(largest) : 1;
  }
  if (spec_.link != Kind::kExp || spec_.loss == PointLoss::kGamma) return 1;
  double least = HUGE_VAL;
  for (size_t column = 0; column < targets.columns; ++column)
    least =
        std::min(least, typical_size({targets.column(column), targets.rows()}, targets.workers));
  return portable_exp((2 - variance_power(losses_.front())) * portable_log(least));
}

double Objective::hessian_unit(const Targets& targets) const {
  const double of_weights = typical_size(targets.weights, targets.workers);
  // A custom loss need not apply the weights.
  if (custom_ != nullptr) return snap_to_one(std::min(of_weights, 1.0));
  if (const double mean = targets.mean_weight(); mean < kLeastMeanWeight)
    fail(
        "the weights average {:.3g}, which is too small to learn from; multiply them all by a "
        "constant",
        mean);
  return snap_to_one(of_weights * target_unit(targets));
}

void Objective::adapt_to(const Targets& targets) {
  if (spec_.loss != PointLoss::kHuber || custom_ != nullptr) return;
  const std::vector<double> starts = starting_scores(targets);
  for (size_t output = 0; output < scores_ && !by_medians_; ++output) {
    std::vector<kernels::Keyed> items = pooled_targets(targets, output);
    for (kernels::Keyed& item : items) item.key = std::fabs(item.key - starts[output]);
    by_medians_ = weighted_quantile(items, 0.9, !targets.is_weighted()) >
                  kFarthestHuberTarget * losses_[output].parameter;
  }
}

std::optional<double> Objective::leaf_quantile(size_t output) const {
  if (by_medians_) return 0.5;
  if (spec_.loss != PointLoss::kQuantile || custom_ != nullptr) return std::nullopt;
  return losses_[output].parameter;
}

double Objective::starting_score(const Targets& targets, size_t output) const {
  const double* values = targets.column(output);
  if (const std::optional<double> level = leaf_quantile(output)) {
    std::vector<kernels::Keyed> items = pooled_targets(targets, output);
    return weighted_quantile(items, *level, !targets.is_weighted());
  }
  ExactMean sums;
  for (size_t row = 0; row < targets.rows(); ++row) sums.add(values[row], targets.weight(row));
  const double mean = targets.workers.merged(sums).value();
  if (spec_.link == Kind::kIdentity) return mean;
  if (spec_.link == Kind::kExp) return portable_log(std::max(mean, 1e-30));
  return portable_log(std::max(mean, kLeastFraction)) -
         portable_log(std::max(1 - mean, kLeastFraction));
}

// The constant to add to the offsets, if it is too large to leave to the trees.
double Objective::log_shift_from_offsets(const Targets& targets, size_t output) const {
  const double power = variance_power(losses_[output]);
  const size_t rows = targets.offsets.size() == scores_ * targets.rows() ? targets.rows() : 0;
  ExactMean ratio;
  for (size_t row = 0; row < rows; ++row) {
    const double offset = targets.offsets[output * rows + row];
    ratio.add(targets.column(output)[row] * portable_exp(-offset),
              targets.weight(row) * portable_exp((2 - power) * offset));
  }
  const double mean = targets.workers.merged(ratio).value();
  const double shift = std::isnormal(mean) ? portable_log(mean) : 0;
  return std::fabs(shift) > kLogOfAThousand ? shift : 0;
}

std::vector<double> Objective::starting_scores(const Targets& targets) const {
  std::vector<double> scores(scores_);
  if (!is_rowwise()) return scores;
  if (targets.workers.any(!targets.offsets.empty())) {
    for (size_t output = 0; output < scores_ && spec_.link == Kind::kExp; ++output)
      scores[output] = log_shift_from_offsets(targets, output);
    return scores;
  }
  if (spec_.form == kSoftmax) return log_class_priors(targets, scores_);
  for (size_t output = 0; output < scores_; ++output)
    scores[output] = starting_score(targets, output);
  return scores;
}

void Objective::gradients(const Context& context, const Targets& targets,
                          GradientArrays arrays) const {
  if (const Workers& workers = targets.workers;
      !workers.is_alone() &&
      (custom_ != nullptr || (spec_.form == kRanking && targets.cuts_groups))) {
    const std::vector<double> scores = workers.gather({arrays.scores, scores_ * targets.rows()});
    std::vector<float> all_gradients(scores.size());
    std::vector<float> all_hessians(scores.size());
    gradients(context, targets.whole(), {scores.data(), all_gradients.data(), all_hessians.data()});
    std::ranges::copy(workers.keep_own(all_gradients), arrays.gradients);
    std::ranges::copy(workers.keep_own(all_hessians), arrays.hessians);
    return;
  }
  if (custom_ != nullptr) return custom_gradients(*custom_, targets, scores_, arrays);
  if (spec_.form == kRanking) return lambda_gradients(context, targets, arrays);
  for_each_slice(context, targets.rows(), kSliceRows, [&](Range rows, size_t) {
    if (spec_.form == kSoftmax) softmax_gradients(scores_, targets, rows, arrays);
    for (size_t output = 0; output < losses_.size(); ++output)
      pointwise_gradients(losses_[output], output, targets, rows, arrays);
  });
}

double weighted_quantile(std::span<kernels::Keyed> items, double level, bool all_weights_equal) {
  const auto by_key = [](const kernels::Keyed& a, const kernels::Keyed& b) {
    return a.key < b.key;
  };
  if (all_weights_equal) {
    const double reach = level * static_cast<double>(items.size());
    const auto at = items.begin() + std::min(static_cast<ptrdiff_t>(reach), std::ssize(items) - 1);
    std::nth_element(items.begin(), at, items.end(), by_key);
    if (reach != static_cast<double>(at - items.begin())) return at->key + 0.0;
    return std::max_element(items.begin(), at, by_key)->key / 2 + at->key / 2 + 0.0;
  }
  kernels::sort_keyed(items);
  double reach = 0;
  for (const kernels::Keyed& item : items) reach += item.value;
  reach *= level;
  double held = 0;
  for (size_t i = 0; i + 1 < items.size(); ++i) {
    held += items[i].value;
    if (held >= reach) return held > reach ? items[i].key : items[i].key / 2 + items[i + 1].key / 2;
  }
  return items.back().key;
}

}  // namespace gradfold
