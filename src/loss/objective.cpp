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
#include "loss/survival.h"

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
constexpr TargetRange kEvents{.form = TargetRange::Form::kTimeAndEvent};
constexpr TargetRange kBounds{.form = TargetRange::Form::kBoundedTime};

constexpr auto kObjectives = std::to_array<ObjectiveSpec>({
    {"regression", kAmount, PointLoss::kSquared, Kind::kIdentity, "rmse mae"},
    {"absolute", kAmount, PointLoss::kQuantile, Kind::kIdentity, "mae rmse"},
    {"huber", kAmount, PointLoss::kHuber, Kind::kIdentity, "huber mae"},
    {"fair", kAmount, PointLoss::kFair, Kind::kIdentity, "fair mae"},
    {"mape", kAmount, PointLoss::kRelative, Kind::kIdentity, "mape mae"},
    {"quantile", kAmount, PointLoss::kQuantile, Kind::kIdentity, "quantile"},
    {"poisson", kAmount, PointLoss::kPoisson, Kind::kExp, "poisson rmse", kFromZero},
    {"gamma", kAmount, PointLoss::kGamma, Kind::kExp, "gamma rmse", kAboveZero},
    {"tweedie", kAmount, PointLoss::kTweedie, Kind::kExp, "tweedie rmse", kFromZero},
    {"cross_entropy", kFraction, PointLoss::kLogistic, Kind::kSigmoid, "logloss", kFractions},
    {"cross_entropy_lambda", kFraction, PointLoss::kLogistic, Kind::kSoftplus, "logloss",
     kFractions, kExposure},
    {"multilabel", kFraction, PointLoss::kLogistic, Kind::kSigmoid, "logloss accuracy", kFlags},
    {"binary", kClass, PointLoss::kLogistic, Kind::kBinary, "logloss accuracy"},
    {"multiclass", kClass, PointLoss::kLogistic, Kind::kSoftmax, "logloss accuracy", {}, kSoftmax},
    {"multiclassova", kClass, PointLoss::kOneClass, Kind::kSigmoid, "logloss accuracy"},
    {"lambdarank", kRelevance, PointLoss::kSquared, Kind::kIdentity, "ndcg", kGrades, kRanking},
    {"rank_xendcg", kRelevance, PointLoss::kSquared, Kind::kIdentity, "ndcg", kGrades, kRanking},
    {"cox", kHazard, PointLoss::kSquared, Kind::kExp, "cox_nloglik concordance", kEvents,
     kSurvival},
    {"aft", kLifetime, PointLoss::kSquared, Kind::kExp, "aft_nloglik concordance", kBounds,
     kSurvival},
});

constexpr size_t kSliceRows = 8192;  // of one score
constexpr size_t kFewestSliceRows = 256;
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

void exposure_gradients(size_t scores, const Targets& targets, Range rows, GradientArrays arrays) {
  for (size_t output = 0; output < scores; ++output) {
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const size_t at = output * targets.rows() + row;
      const auto [gradient, hessian] =
          ExposureLoss::at(arrays.scores[at], targets.column(output)[row], targets.weight(row));
      arrays.gradients[at] = static_cast<float>(gradient);
      arrays.hessians[at] = static_cast<float>(hessian);
    }
  }
}

Targets weighed_by_size(Targets targets) {
  if (targets.columns > 1)
    fail_usage("the objective mape takes one target column; got {}", targets.columns);
  targets.kept_whole.reset();
  targets.weights.resize(targets.rows(), 1);
  for (size_t row = 0; row < targets.rows(); ++row)
    targets.weights[row] /= RelativeLoss::size(targets.values[row]);
  return targets;
}

}  // namespace

const ObjectiveSpec& objective_spec(std::string_view name) {
  for (const ObjectiveSpec& spec : kObjectives) {
    if (spec.name == name) return spec;
  }
  return kObjectives.front();
}

TargetRange target_range(const LossSpec& options) {
  const ObjectiveSpec& spec = objective_spec(*options.objective);
  if (spec.form != kRanking || !options.label_gain.is_set()) return spec.range;
  return {0, static_cast<double>(label_gains(options).size() - 1), true,
          "a whole number from 0 that has a gain in label_gain"};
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
      options_(options),
      scores_(spec_.is_survival() ? 1 : target_columns),
      custom_(custom != nullptr && custom->loss ? custom : nullptr) {
  const bool each_class = spec_.form == kSoftmax || spec_.loss == PointLoss::kOneClass;
  if (each_class) scores_ = classes;
  if (spec_.form != kPointwise) return;
  if (spec_.target == kClass) scale_ = options.sigmoid.value_or(1);
  fits_roots_ = options.reg_sqrt && spec_.link == Kind::kIdentity && name != "huber";
  const std::vector<double> parameters = loss_parameters(target_columns);
  scores_ *= parameters.size();
  for (size_t output = 0; output < scores_; ++output) {
    if (each_class) {
      losses_.push_back(
          {spec_.loss, scale_, static_cast<double>(output), options.scale_pos_weight});
    } else if (scale_ != 1) {
      losses_.push_back({PointLoss::kOneClass, scale_});
    } else {
      losses_.push_back({spec_.loss, parameters[output % parameters.size()]});
    }
  }
}

std::vector<double> Objective::loss_parameters(size_t target_columns) const {
  const std::string_view name = spec_.name;
  if (name == "tweedie") return {options_.tweedie_variance_power};
  if (name == "fair") return {options_.fair_c.value_or(1)};
  if (const Setting<double>& step = options_.poisson_max_delta_step; name == "poisson")
    return {step.is_set() ? portable_exp(step) : 2};
  if (name != "huber" && name != "quantile") return {0.5};
  std::vector<double> levels = alpha_values(options_);
  if (name == "quantile" && levels.back() >= 1)
    fail_usage("a quantile must be below 1; alpha holds {}", levels.back());
  if (levels.size() > 1 && (name != "quantile" || target_columns > 1))
    fail_usage("alpha takes several values only for the quantiles of one target");
  if (levels.size() > 1 && fits_roots_)
    fail_usage("reg_sqrt takes one quantile in alpha; leave it out, or fit a model for each");
  return levels;
}

Link Objective::link() const {
  if (fits_roots_) return {Kind::kSignedSquare};
  const bool levels = losses_.size() > 1 && losses_[0].parameter < losses_[1].parameter;
  return {levels ? Kind::kSorted : spec_.link, scale_};
}

bool Objective::is_rowwise() const {
  return custom_ == nullptr && !fits_roots_ && (spec_.form == kPointwise || spec_.form == kSoftmax);
}

bool Objective::has_known_curvature() const {
  return custom_ == nullptr && spec_.form != kRanking && spec_.form != kExposure &&
         spec_.loss != PointLoss::kTweedie && spec_.loss != PointLoss::kFair;
}

bool Objective::has_unit_hessian(const Targets& targets) const {
  return spec_.link == Kind::kIdentity && spec_.loss != PointLoss::kFair && is_rowwise() &&
         !targets.is_weighted();
}

double Objective::largest_step() const {
  constexpr double kLargestLogStep = 4;
  if (spec_.target == kLifetime) {
    const AftLoss loss(options_);
    return loss.is_normal() ? HUGE_VAL : kLargestLogStep * loss.scale();
  }
  if (spec_.name == "lambdarank") return kLargestLogStep / options_.sigmoid.value_or(1);
  return spec_.link == Kind::kIdentity && spec_.form != kRanking ? HUGE_VAL
                                                                 : kLargestLogStep / scale_;
}

double Objective::target_unit(const Targets& targets) const {
  if (custom_ != nullptr || spec_.target == kHazard) return 1;
  if (spec_.target == kClass) return scale_ * scale_;
  if (spec_.target == kLifetime) {
    const double scale = AftLoss(options_).scale();
    return 1 / (scale * scale);
  }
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
  // A custom loss need not apply the weights, and a long exposure is worth no more than one event.
  if (custom_ != nullptr || spec_.form == kExposure) return snap_to_one(std::min(of_weights, 1.0));
  if (const double mean = targets.mean_weight(); mean < kLeastMeanWeight)
    fail(
        "the weights average {:.3g}, which is too small to learn from; multiply them all by a "
        "constant",
        mean);
  return snap_to_one(of_weights * target_unit(targets));
}

void Objective::adapt_to(const Targets& targets) {
  learns_biases_ = spec_.form == kRanking && custom_ == nullptr &&
                   targets.workers.any(!targets.positions.empty());
  if (fits_roots_) roots_ = signed_roots(targets);
  if (spec_.loss == PointLoss::kRelative) relative_ = weighed_by_size(roots_ ? *roots_ : targets);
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
  const bool has_level = spec_.loss == PointLoss::kQuantile || spec_.loss == PointLoss::kRelative;
  if (!has_level || custom_ != nullptr) return std::nullopt;
  return losses_[output].parameter;
}

const Targets& Objective::leaf_targets(const Targets& targets) const {
  return relative_ ? *relative_ : roots_ ? *roots_ : targets;
}

double Objective::starting_score(const Targets& targets, size_t output) const {
  const double* values = targets.column(output);
  if (const std::optional<double> level = leaf_quantile(output)) {
    std::vector<kernels::Keyed> items = pooled_targets(targets, output);
    return weighted_quantile(items, *level, !targets.is_weighted());
  }
  ExactMean sums;
  const bool of_class = spec_.loss == PointLoss::kOneClass;
  for (size_t row = 0; row < targets.rows(); ++row) {
    const double flag = values[row] == static_cast<double>(output) ? 1 : 0;
    sums.add(of_class ? flag : values[row], targets.weight(row));
  }
  const double mean = targets.workers.merged(sums).value();
  if (spec_.link == Kind::kIdentity) return mean;
  if (spec_.link == Kind::kExp) return portable_log(std::max(mean, 1e-30));
  if (spec_.link == Kind::kSoftplus)
    return portable_log(std::max(portable_exp(mean) - 1, kLeastFraction));
  return (portable_log(std::max(mean, kLeastFraction)) -
          portable_log(std::max(1 - mean, kLeastFraction))) /
         scale_;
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
  // Rankings and hazards compare rows, so no constant is better than another.
  if (custom_ != nullptr || spec_.form == kRanking || spec_.target == kHazard ||
      !options_.boost_from_average.value_or(true))
    return scores;
  if (targets.workers.any(!targets.offsets.empty())) {
    for (size_t output = 0; output < losses_.size() && spec_.link == Kind::kExp; ++output)
      scores[output] = log_shift_from_offsets(targets, output);
    return scores;
  }
  if (spec_.form == kSoftmax) return log_class_priors(targets, scores_);
  if (spec_.target == kLifetime) return {AftLoss(options_).best_constant(targets)};
  for (size_t output = 0; output < scores_; ++output)
    scores[output] = starting_score(leaf_targets(targets), output);
  return scores;
}

void Objective::gradients(const Context& context, const Targets& targets, GradientArrays arrays,
                          const Round& round) const {
  if (!learns_biases_ || round.position_biases == nullptr)
    return derive(context, roots_ ? *roots_ : targets, arrays, round);
  const std::vector<double> scores = with_biases(targets, arrays.scores, *round.position_biases);
  derive(context, targets, {scores.data(), arrays.gradients, arrays.hessians}, round);
  step_biases(targets, arrays, round.learning_rate,
              options_.lambdarank_position_bias_regularization, *round.position_biases);
}

void Objective::derive(const Context& context, const Targets& targets, GradientArrays arrays,
                       const Round& round) const {
  const bool needs_all_rows = custom_ != nullptr || spec_.target == kHazard ||
                              (spec_.form == kRanking && targets.cuts_groups);
  if (const Workers& workers = targets.workers; needs_all_rows && !workers.is_alone()) {
    const std::vector<double> scores = workers.gather({arrays.scores, scores_ * targets.rows()});
    std::vector<float> all_gradients(scores.size());
    std::vector<float> all_hessians(scores.size());
    derive(context, targets.whole(), {scores.data(), all_gradients.data(), all_hessians.data()},
           round);
    std::ranges::copy(workers.keep_own(all_gradients), arrays.gradients);
    std::ranges::copy(workers.keep_own(all_hessians), arrays.hessians);
    return;
  }
  if (custom_ != nullptr) return custom_gradients(*custom_, targets, scores_, arrays);
  if (spec_.name == "lambdarank") return lambda_gradients(context, targets, options_, arrays);
  if (spec_.form == kRanking) return xendcg_gradients(context, targets, round, arrays);
  if (spec_.target == kHazard) return cox_gradients(context, targets, arrays);
  const size_t slice_rows = even_slice_size(
      context, targets.rows(),
      {kFewestSliceRows, round_up(ceil_div(kSliceRows, scores_), kFewestSliceRows)});
  for_each_slice(context, targets.rows(), slice_rows, [&](Range rows, size_t) {
    if (spec_.form == kSoftmax) softmax_gradients(scores_, targets, rows, arrays, round.in_floats);
    if (spec_.form == kExposure) exposure_gradients(scores_, targets, rows, arrays);
    if (spec_.target == kLifetime) AftLoss(options_).gradients(targets, rows, arrays);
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
