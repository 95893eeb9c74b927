#include "train/auto/recipes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "options/option_specs.h"
#include "train/labelled.h"

namespace gradfold {
namespace {

// A small table needs more held-out rows to judge by, and can afford more forests.
struct Effort {
  size_t rows_below;
  size_t folds;
  size_t folds_used;
  size_t final_forests;
  double slowing;
  bool blends;
};
constexpr std::array kEfforts{Effort{5'000, 5, 4, 2, 2, true}, Effort{50'000, 5, 2, 2, 2, true},
                              Effort{200'000, 8, 1, 1, 1.6, true},
                              Effort{SIZE_MAX, 16, 1, 1, 1, false}};

constexpr double kTrialRate = 0.2;
// Lengths of runs, as rounds times the rate.
constexpr double kLongestTrial = 36;
constexpr double kTrialPatience = 3;
constexpr double kLongestValidatedRun = 120;
constexpr double kValidatedRate = 0.06;
constexpr int kMostRounds = 20'000;
constexpr int kRoundsWithoutValidation = 100;
constexpr size_t kMostScoresToBlend = 10;

int rounds_of(double length, double rate, int fewest) {
  return static_cast<int>(std::clamp<double>(std::round(length / rate), fewest, kMostRounds));
}

Options with_length(const Options& options, double rate, double length) {
  if (is_set(options, "learning_rate")) rate = get_real(options, "learning_rate");
  return with_defaults(options, {{"learning_rate", rate},
                                 {"n_estimators", rounds_of(length, rate, 150)},
                                 {"early_stopping_rounds", rounds_of(kTrialPatience, rate, 15)}});
}

}  // namespace

Plan::Plan(const Options& given, const Targets& targets, const Objective& objective)
    : given_(given) {
  const size_t rows = targets.all_rows();
  const double row_hessian = targets.mean_weight() * objective.target_unit(targets);
  const Effort& effort =
      *std::ranges::find_if(kEfforts, [&](const Effort& one) { return rows < one.rows_below; });
  const std::string type = get_text(given, "boosting_type");
  const bool plain = type == "gbdt" || type == "goss";
  folds = effort.folds;
  folds_used = effort.folds_used;
  final_forests = plain ? effort.final_forests : 1;
  if (plain && !is_set(given, "learning_rate")) slowing_ = effort.slowing;

  // A quantile of a few rows is too narrow, and a penalty means little where the hessians have no
  // known scale. Large leaves serve for both.
  const bool needs_large_leaves = objective.leaf_quantile(0) || !objective.runs_on_devices() ||
                                  get_text(given, "objective") == "tweedie";
  const auto recipe = [&](double leaves, size_t leaf_rows) {
    const double growth = std::clamp(std::sqrt(static_cast<double>(rows) / 25'000), 1.0, 6.0);
    return with_defaults(given, {{"num_leaves", static_cast<int>(leaves * growth)},
                                 {"min_child_samples",
                                  needs_large_leaves ? std::clamp<size_t>(rows / 20, 1, 50)
                                                     : std::clamp<size_t>(rows / 50, 1, leaf_rows)},
                                 {"reg_lambda", needs_large_leaves || !plain ? 0 : row_hessian},
                                 {"colsample_bytree", rows < kFewestRowsToHoldOut ? 1 : 0.5}});
  };
  // Random thresholds give a smooth fit, and the best ones a sharp fit. Most tables want some of
  // each.
  sharp_ = type == "rf"
               ? with_defaults(
                     with_defaults(given, {{"colsample_bytree", 1}, {"colsample_bynode", 0.5}}),
                     recipe(255, 3))
               : recipe(31, 10);
  const bool smooth = plain && effort.blends && !is_set(given, "extra_trees");
  if (smooth)
    trials.push_back(with_defaults(recipe(16, 3), {{"extra_trees", true}, {"max_bin", 63}}));
  if (!smooth || objective.scores() <= kMostScoresToBlend) trials.push_back(sharp_);
  for (Options& trial : trials) trial = with_length(trial, plain ? kTrialRate : 0.1, kLongestTrial);
}

Options Plan::final_run(Options trial, int rounds) const {
  // More rows bear more rounds, and so does an average of forests.
  const double growth = final_forests > 1 ? 1.5 : 1 + 1 / static_cast<double>(folds);
  return trial.set("learning_rate", get_real(trial, "learning_rate") / slowing_)
      .set("n_estimators", static_cast<int>(std::ceil(rounds * slowing_ * growth)));
}

Options Plan::for_validation_set() const {
  return with_length(sharp_, kValidatedRate, kLongestValidatedRun);
}

Options Plan::without_validation() const {
  return Options(sharp_).set("n_estimators", kRoundsWithoutValidation);
}

std::string Plan::describe(const Options& options) const {
  std::vector<std::string> items;
  for (const auto& [name, value] : options_as_text(options)) {
    if (!is_set(given_, name) && name != "early_stopping_rounds")
      items.push_back(fmt::format("{} {}", name, value));
  }
  return join(items, ", ");
}

}  // namespace gradfold
