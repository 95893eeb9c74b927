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
struct Workload {
  size_t rows_below;
  size_t folds;
  size_t folds_used;
  size_t final_forests;
  double slowing;
  bool blends;
};
using Workloads = std::array<Workload, 4>;

// The arrays below are by effort.
constexpr std::array kWorkloads{Workloads{{{5'000, 5, 2, 1, 2, true},
                                           {50'000, 5, 1, 1, 1.6, true},
                                           {200'000, 8, 1, 1, 1, false},
                                           {SIZE_MAX, 16, 1, 1, 1, false}}},
                                Workloads{{{5'000, 5, 4, 2, 2, true},
                                           {50'000, 5, 2, 2, 2, true},
                                           {200'000, 8, 1, 1, 1.6, true},
                                           {SIZE_MAX, 16, 1, 1, 1.6, false}}},
                                Workloads{{{5'000, 6, 6, 2, 2, true},
                                           {50'000, 5, 5, 2, 2, true},
                                           {200'000, 8, 2, 1, 2, true},
                                           {SIZE_MAX, 16, 1, 1, 2, true}}}};
constexpr std::array kTrialLengths{0.9, 1.0, 2.0};
constexpr std::array kValidatedRates{0.1, 0.06, 0.03};

// Where a table has many more rows than this, a round draws about so many by their gradients.
constexpr double kRowsARound = 250'000;
constexpr double kSmallestSample = 0.1;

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
constexpr size_t kMostVectorRows = 200'000;

constexpr double kTrialPatience = 3;
constexpr double kLongestValidatedRun = 120;
constexpr int kMostRounds = 20'000;
constexpr int kRoundsWithoutValidation = 100;
constexpr size_t kFewestRowsToSmooth = 20;  // a smaller table is an example, to be fitted closely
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

size_t SmallNet::batch_rows(size_t rows) const {
  return rows < 50'000 ? std::clamp<size_t>(rows / 8 / 32 * 32, 32, 128) : 512;
}

size_t SmallNet::samples(size_t rows, size_t weights) const {
  // A weight is multiplied once forward and twice backward.
  const double epochs = work / static_cast<double>(3 * weights * rows);
  return static_cast<size_t>(std::clamp(epochs, fewest_epochs, most_epochs) *
                             static_cast<double>(rows));
}

Plan::Plan(const FitSpec& given, const Targets& targets, const Objective& objective,
           Freedom freedom)
    : given_(given), effort_(effort_of(given)) {
  const size_t rows = targets.all_rows();
  const double row_hessian = targets.mean_weight() * objective.target_unit(targets);
  const Workload& effort =
      *std::ranges::find_if(kWorkloads[static_cast<size_t>(effort_)],
                            [&](const Workload& one) { return rows < one.rows_below; });
  const Boosting type = given.trees.boosting_type;
  const bool plain = type == Boosting::kGbdt || type == Boosting::kGoss;
  folds = effort.folds;
  folds_used = effort.folds_used;
  final_forests = plain ? effort.final_forests : 1;
  const bool chooses_vectors = freedom.vector_leaves && plain && rows < kMostVectorRows &&
                               *given.loss.objective == "multiclass" &&
                               objective.scores() >= kFewestVectorClasses &&
                               objective.scores() <= kMostVectorClasses;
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
    const double sample = std::max(kRowsARound / static_cast<double>(rows), kSmallestSample);
    if (freedom.sampling && !needs_large_leaves && sample <= 0.5) {
      trees.data_sample_strategy = Sampling::kMvs;
      trees.subsample = std::round(sample * 100) / 100;
    }
    return options;
  };
  // Random thresholds give a smooth fit, and the best ones a sharp fit. Most tables want some of
  // each.
  sharp_ = type == Boosting::kRandomForest ? recipe(255, 3) : recipe(31, style.sharp_leaf_rows);
  const bool smooth = plain && effort.blends && !given.trees.extra_trees.is_set();
  const auto add_trial = [&](const char* name, const FitSpec& options) -> TreeSpec& {
    trial_names.emplace_back(name);
    const double length = style.longest_trial * kTrialLengths[static_cast<size_t>(effort_)];
    return trials.emplace_back(with_length(options, plain ? style.trial_rate : 0.1, length)).trees;
  };
  if (smooth) {
    TreeSpec& trees = add_trial("smooth trees", recipe(style.smooth_leaves, 3));
    trees.extra_trees = true;
    trees.max_bin.set_if_unset(63);
  }
  if (!smooth || has_vectors || objective.scores() <= kMostScoresToBlend)
    add_trial("sharp trees", sharp_);
  if (effort_ == Effort::kBest && smooth && !given.trees.num_leaves.is_set()) {
    add_trial("shallow trees", recipe(6, 2 * style.sharp_leaf_rows));
    TreeSpec& trees = add_trial("deep trees", recipe(100, 3));
    trees.extra_trees = true;
    trees.colsample_bytree = *given.trees.colsample_bytree;
  }

  smooths_ =
      freedom.smoothing && smooth && rows >= kFewestRowsToSmooth && rows < kFewestRowsToHoldOut;

  if (effort_ == Effort::kNormal) {
    nets = {{"small nets", 64, 2, 0, 0.015, 0.06, 0.4e9, 2, 20, 0},
            {"larger nets", 128, 2, 0, 0.01, 0.06, 3e9, 4, 150, 0.03}};
  } else if (effort_ == Effort::kBest) {
    nets = {{"small nets", 64, 2, 0, 0.015, 0.1, 2e9, 3, 30, 0},
            {"deep nets", 128, 3, 0.1, 0.008, 0.06, 10e9, 8, 200, 0}};
  }
}

FitSpec Plan::final_run(FitSpec trial, int rounds) const {
  // More rows can take more rounds before they overfit, and so can an average of forests.
  const double growth = final_forests > 1 ? 1.5 : 1 + 1 / static_cast<double>(folds);
  trial.training.learning_rate = trial.training.learning_rate / slowing_;
  trial.trees.n_estimators = static_cast<int64_t>(std::ceil(rounds * slowing_ * growth));
  return trial;
}

FitSpec Plan::for_validation_set() const {
  return with_length(sharp_, kValidatedRates[static_cast<size_t>(effort_)], kLongestValidatedRun);
}

FitSpec Plan::without_validation() const {
  FitSpec options = sharp_;
  options.trees.n_estimators = kRoundsWithoutValidation;
  if (!smooths_) return options;
  options.trees.extra_trees = true;
  options.training.learning_rate.set_if_unset(0.05);
  if (!given_.trees.min_child_samples.is_set()) options.trees.min_child_samples = 3;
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
