#include "train/auto/recipes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "dataset/derivation.h"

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

// A tree with vector leaves serves every class, so it is larger and takes more rounds. Its leaves
// hold classes whose hessians are small, which a full penalty would hold back.
struct Style {
  double smooth_leaves;
  size_t sharp_leaf_rows;
  double rows_before_growth;  // from here on, the leaves grow as the root of the rows
  double penalty;             // in rows
  double trial_rate;
  double longest_trial;  // this and the lengths below are rounds times the rate
  double most_slowing;
};
constexpr Style kTreeEach{16, 10, 25'000, 1, 0.2, 36, 2};
constexpr Style kVectorLeaves{31, 5, 12'000, 0.1, 0.25, 60, 1.3};
// With fewer, a tree for each class gives a lower loss. With more, the forest takes too much
// memory, since it holds the nodes once for each class.
constexpr size_t kFewestVectorClasses = 5;
constexpr size_t kMostVectorClasses = 128;

constexpr double kTrialPatience = 3;
constexpr double kLongestValidatedRun = 120;
constexpr double kValidatedRate = 0.06;
constexpr int kMostRounds = 20'000;
constexpr int kRoundsWithoutValidation = 100;
constexpr size_t kMostScoresToBlend = 10;

int rounds_of(double length, double rate, int fewest) {
  return static_cast<int>(std::clamp<double>(std::round(length / rate), fewest, kMostRounds));
}

FitSpec with_length(FitSpec options, double rate, double length) {
  options.training.learning_rate.set_if_unset(rate);
  rate = options.training.learning_rate;
  options.trees.n_estimators = rounds_of(length, rate, 150);
  options.training.early_stopping_rounds.set_if_unset(rounds_of(kTrialPatience, rate, 15));
  return options;
}

}  // namespace

Plan::Plan(const FitSpec& given, const Targets& targets, const Objective& objective,
           bool vector_leaves)
    : given_(given) {
  const size_t rows = targets.all_rows();
  const double row_hessian = targets.mean_weight() * objective.target_unit(targets);
  const Effort& effort =
      *std::ranges::find_if(kEfforts, [&](const Effort& one) { return rows < one.rows_below; });
  const Boosting type = given.trees.boosting_type;
  const bool plain = type == Boosting::kGbdt || type == Boosting::kGoss;
  folds = effort.folds;
  folds_used = effort.folds_used;
  final_forests = plain ? effort.final_forests : 1;
  const bool chooses_vectors =
      vector_leaves && plain && effort.blends && *given.loss.objective == "multiclass" &&
      objective.scores() >= kFewestVectorClasses && objective.scores() <= kMostVectorClasses;
  const bool has_vectors =
      given.trees.vector_leaves.value_or(chooses_vectors) && objective.scores() > 1;
  const Style& style = has_vectors ? kVectorLeaves : kTreeEach;
  if (plain && !given.training.learning_rate.is_set())
    slowing_ = std::min(effort.slowing, style.most_slowing);

  // A quantile of a few rows is too narrow, a line through them is wild, and a penalty means little
  // where the hessians have no known scale. Large leaves serve for all three.
  const bool needs_large_leaves = objective.leaf_quantile(0) || !objective.has_known_curvature() ||
                                  given.trees.linear_tree.value_or(false);
  const auto recipe = [&](double leaves, size_t leaf_rows) {
    FitSpec options = given;
    const double growth =
        std::clamp(std::sqrt(static_cast<double>(rows) / style.rows_before_growth), 1.0, 6.0);
    TreeSpec& trees = options.trees;
    if (has_vectors) trees.vector_leaves = true;
    trees.num_leaves.set_if_unset(static_cast<size_t>(leaves * growth));
    trees.min_child_samples.set_if_unset(
        static_cast<int64_t>(needs_large_leaves ? std::clamp<size_t>(rows / 20, 1, 50)
                                                : std::clamp<size_t>(rows / 50, 1, leaf_rows)));
    trees.reg_lambda.set_if_unset(needs_large_leaves || !plain ? 0 : style.penalty * row_hessian);
    const bool is_forest = type == Boosting::kRandomForest;
    trees.colsample_bytree.set_if_unset(is_forest || rows < kFewestRowsToHoldOut ? 1 : 0.5);
    if (is_forest) trees.colsample_bynode.set_if_unset(0.5);
    return options;
  };
  // Random thresholds give a smooth fit, and the best ones a sharp fit. Most tables want some of
  // each.
  sharp_ = type == Boosting::kRandomForest ? recipe(255, 3) : recipe(31, style.sharp_leaf_rows);
  const bool smooth = plain && effort.blends && !given.trees.extra_trees.is_set();
  if (smooth) {
    TreeSpec& trees = trials.emplace_back(recipe(style.smooth_leaves, 3)).trees;
    trees.extra_trees = true;
    trees.max_bin.set_if_unset(63);
  }
  if (!smooth || has_vectors || objective.scores() <= kMostScoresToBlend) trials.push_back(sharp_);
  for (FitSpec& trial : trials)
    trial = with_length(trial, plain ? style.trial_rate : 0.1, style.longest_trial);
}

FitSpec Plan::final_run(FitSpec trial, int rounds) const {
  // More rows can take more rounds before they overfit, and so can an average of forests.
  const double growth = final_forests > 1 ? 1.5 : 1 + 1 / static_cast<double>(folds);
  trial.training.learning_rate = trial.training.learning_rate / slowing_;
  trial.trees.n_estimators = static_cast<int64_t>(std::ceil(rounds * slowing_ * growth));
  return trial;
}

FitSpec Plan::for_validation_set() const {
  return with_length(sharp_, kValidatedRate, kLongestValidatedRun);
}

FitSpec Plan::without_validation() const {
  FitSpec options = sharp_;
  options.trees.n_estimators = kRoundsWithoutValidation;
  return options;
}

std::string Plan::describe(FitSpec options) const {
  options.training.early_stopping_rounds = given_.training.early_stopping_rounds;
  const auto given = options_as_text(given_);
  std::vector<std::string> items;
  for (const auto& [name, value] : options_as_text(options)) {
    if (!given.contains(name)) items.push_back(fmt::format("{} {}", name, value));
  }
  return join(items, ", ");
}

}  // namespace gradfold
