#include "nets/optim/step_rules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "core/portable_math.h"
#include "core/text.h"
#include "options/option_specs.h"

namespace gradfold {
namespace {

double power(double base, double exponent) {
  if (exponent == 0) return 1;
  return base < 1e-300 ? 0 : portable_exp(exponent * portable_log(base));
}

}  // namespace

StepRules::StepRules(const Blueprint& blueprint, const Options& options)
    : warmup_steps_(static_cast<double>(get_integer(options, "warmup_steps"))),
      epochs_(static_cast<double>(std::max<int64_t>(get_integer(options, "epochs"), 1))),
      decay_every_(get_real(options, "decay_every")),
      decay_(get_real(options, "decay")) {
  using enum ops::Optimizer;
  const std::string optimizer = get_text(options, "optimizer");
  common_ = {.optimizer = optimizer == "sgd"       ? kSgd
                          : optimizer == "adagrad" ? kAdagrad
                                                   : kAdam,
             .beta1 = get_real(options, "momentum"),
             .beta2 = get_real(options, "beta2"),
             .epsilon = get_real(options, "epsilon")};
  const std::string schedule = get_text(options, "schedule");
  schedule_ = schedule == "step"     ? Schedule::kStep
              : schedule == "cosine" ? Schedule::kCosine
                                     : Schedule::kConstant;

  const std::vector<std::string> frozen = get_list(options, "freeze");
  std::vector<std::string> owners;
  for (const Parameter& parameter : blueprint.parameters) {
    const LayerOptions& layer = blueprint.layers[parameter.layer];
    const Options own = with_defaults(layer.options, options);
    const char* clip = parameter.is_bias ? "bias_clip" : "clip";
    parameters_.push_back(
        {get_real(own, "learning_rate"), get_real(own, "weight_decay"),
         is_set(own, clip) ? std::min(get_real(own, clip), 1e38) : INFINITY,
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
  const double warmth = std::min(1.0, static_cast<double>(step) / std::max(warmup_steps_, 1.0));
  if (schedule_ == Schedule::kStep) return warmth * power(decay_, std::floor(epoch / decay_every_));
  if (schedule_ == Schedule::kConstant) return warmth;
  const double height = (1 + std::cos(std::numbers::pi * std::min(epoch / epochs_, 1.0))) / 2;
  return warmth * (decay_ + (1 - decay_) * height);
}

kernels::UpdateRule StepRules::rule(size_t parameter, double rate_factor, uint64_t updates) const {
  const Own& own = parameters_[parameter];
  kernels::UpdateRule rule = common_;
  rule.rate = std::min(own.rate * rate_factor, 1e30);
  rule.shrink = std::max(1 - rule.rate * own.weight_decay, 0.0);
  rule.clip = own.clip;
  if (rule.optimizer != ops::Optimizer::kAdam) return rule;
  const double root = std::sqrt(1 - power(rule.beta2, static_cast<double>(updates)));
  rule.rate *= root / (1 - power(rule.beta1, static_cast<double>(updates)));
  rule.epsilon *= root;
  return rule;
}

}  // namespace gradfold
