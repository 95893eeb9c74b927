#include "nets/optim/step_rules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "core/portable_math.h"
#include "core/text.h"

namespace gradfold {
namespace {

double power(double base, double exponent) {
  if (exponent == 0) return 1;
  return base < 1e-300 ? 0 : portable_exp(exponent * portable_log(base));
}

// Turns Adam's rule into RAdam's (Liu and others, 2020), which trusts the mean squares only as far
// as the updates so far bear them out.
void rectify(kernels::UpdateRule& rule, double updates) {
  const double forgotten = power(rule.beta2, updates);
  const double most = 2 / (1 - rule.beta2) - 1;
  const double held = most - 2 * updates * forgotten / (1 - forgotten);
  rule.rate /= 1 - power(rule.beta1, updates);
  if (held > 5) {
    rule.rate *= std::sqrt((1 - forgotten) * (held - 4) * (held - 2) * most /
                           ((most - 4) * (most - 2) * held));
    return;
  }
  // Beside so large an epsilon the squares vanish, which leaves a step of plain momentum.
  rule.epsilon = 0x1p40;
  rule.rate = std::min(rule.rate * rule.epsilon, 1e38);
}

}  // namespace

StepRules::StepRules(const Blueprint& blueprint, const FitSpec& options) : options_(options.net) {
  const TextList& frozen = options_.freeze;
  std::vector<std::string> owners;
  for (const Parameter& parameter : blueprint.parameters) {
    const LayerOptions& layer = blueprint.layers[parameter.layer];
    const FitSpec own = with_defaults(layer.options, options);
    const Setting<double>& clip = parameter.is_bias ? own.net.bias_clip : own.net.clip;
    parameters_.push_back(
        {own.training.learning_rate, own.net.weight_decay,
         clip.is_set() ? std::min(*clip, 1e38) : INFINITY,
         parameter.kind == Parameter::Kind::kStatistic ||
             layer.frozen.value_or(std::count(frozen.begin(), frozen.end(), layer.name) > 0)});
    if (owners.empty() || owners.back() != layer.name) owners.push_back(layer.name);
  }
  for (const std::string& name : frozen) {
    if (std::count(owners.begin(), owners.end(), name) == 0)
      fail_usage("freeze: there is no layer {} with weights; {}", quote(name),
                 suggest(name, owners));
  }
}

double StepRules::rate_factor(uint64_t step, double epoch) const {
  const auto at_least_one = [](int64_t count) { return std::max(static_cast<double>(count), 1.0); };
  const double warmth =
      std::min(1.0, static_cast<double>(step) / at_least_one(options_.warmup_steps));
  if (options_.schedule == Schedule::kConstant) return warmth;
  if (options_.schedule == Schedule::kStep)
    return warmth * power(options_.decay, std::floor(epoch / options_.decay_every));
  const double done = std::min(epoch / at_least_one(options_.epochs), 1.0);
  const double height = options_.schedule == Schedule::kLinear
                            ? 1 - done
                            : (1 + std::cos(std::numbers::pi * done)) / 2;
  return warmth * (options_.decay + (1 - options_.decay) * height);
}

kernels::UpdateRule StepRules::rule(size_t parameter, double rate_factor, uint64_t updates) const {
  const Own& own = parameters_[parameter];
  kernels::UpdateRule rule{
      .optimizer = options_.optimizer == NetOptimizer::kSgd       ? ops::Optimizer::kSgd
                   : options_.optimizer == NetOptimizer::kAdagrad ? ops::Optimizer::kAdagrad
                                                                  : ops::Optimizer::kAdam,
      .beta1 = options_.momentum,
      .beta2 = options_.beta2,
      .epsilon = options_.epsilon};
  rule.rate = std::min(own.rate * rate_factor, 1e30);
  rule.shrink = std::max(1 - rule.rate * own.weight_decay, 0.0);
  rule.clip = own.clip;
  if (options_.optimizer == NetOptimizer::kRanger) rectify(rule, static_cast<double>(updates));
  if (options_.optimizer != NetOptimizer::kAdam) return rule;
  const double root = std::sqrt(1 - power(rule.beta2, static_cast<double>(updates)));
  rule.rate *= root / (1 - power(rule.beta1, static_cast<double>(updates)));
  rule.epsilon *= root;
  return rule;
}

}  // namespace gradfold
