#include "train/auto/automatic.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "core/fail.h"
#include "core/text.h"
#include "train/auto/recipes.h"
#include "train/auto/team.h"

namespace gradfold {
namespace {

using Judge = std::function<std::vector<Score>(std::span<const double> raw)>;

// Mixes each trial into those before it, by the fraction that scores best of a few. Returns each
// trial's fraction of the blend, and leaves the mixture's scores in `raw`.
std::vector<double> choose_blend(const std::vector<Team>& trials, const Judge& judge,
                                 std::vector<double>& raw) {
  std::vector<double> blend{1};
  raw = trials.front().raw;
  for (const Team& trial : std::span(trials).subspan(1)) {
    const auto mixed = [&](double fraction) {
      std::vector<double> mixture = raw;
      for (size_t i = 0; i < raw.size(); ++i) mixture[i] += fraction * (trial.raw[i] - raw[i]);
      return mixture;
    };
    double chosen = 0;
    Score leader = judge(raw).front();
    for (const double fraction : {1.0 / 3, 0.5, 2.0 / 3, 1.0}) {
      const Score score = judge(mixed(fraction)).front();
      if (!is_better(score, leader)) continue;
      leader = score;
      chosen = fraction;
    }
    raw = mixed(chosen);
    for (double& fraction : blend) fraction *= 1 - chosen;
    blend.push_back(chosen);
  }
  return blend;
}

}  // namespace

TrainedTrees train_automatically(const Context& context, const TreeJob& job, const FitSpec& asked) {
  const Problem& problem = job.problem;
  const FitSpec given = with_huber_alpha(context, asked, problem.training.targets);
  Objective objective = job.objective(given);
  objective.adapt_to(problem.training.targets);
  TreeSettings settings(given);
  settings.constrain(job.schema);
  // Format version 1 had no vector leaves, and a fit that goes on from one of its checkpoints must
  // make the plan that it made.
  const Plan plan(given, problem.training.targets, objective,
                  !job.schema.trains_as_version_1() && job.start == nullptr && !job.custom.loss &&
                      obstacle_to_vector_leaves(settings, objective) == nullptr);
  if (problem.has_unseen_set())
    return train_trees(context, job, plan.for_validation_set(), problem.training);
  std::vector<std::vector<bool>> folds = problem.folds(plan.folds, given.training.random_state);
  if (problem.training.targets.all_rows() < kFewestRowsToHoldOut || folds.empty()) {
    note(context, "too few rows or groups to hold any out, so there is no score");
    return train_trees(context, job, plan.without_validation(), problem.training);
  }

  folds.resize(std::min(folds.size(), plan.folds_used));
  std::vector<bool> ever_held = folds.front();
  for (const std::vector<bool>& held : folds)
    std::transform(held.begin(), held.end(), ever_held.begin(), ever_held.begin(),
                   std::logical_or<>());
  const LabelledRows held_out = problem.training.part("held_out", ever_held, true);
  note(context,
       fmt::format("holding out {} in {} to choose the number of rounds (n_estimators sets it)",
                   count_of(held_out.targets.all_rows(), "row"), count_of(folds.size(), "fold")));
  std::vector<Team> trials;
  bool stopped = false;
  TrainedTrees result;
  Teams trying(context, job, plan.trials, std::move(folds));
  for (size_t index = 0; index < plan.trials.size() && !stopped; ++index) {
    const Team& trial = trials.emplace_back(trying.train_next());
    stopped = trial.loop.stopped_by_caller;
    result.curves.push_back(
        {trial.options.trees.extra_trees ? "smooth trial" : "sharp trial", trial.loop.history});
    if (job.journal != nullptr &&
        (index == 0 || is_better(trial.loop.scores.front(), trials.front().loop.scores.front())))
      job.journal->settle(trial.forest, trial.options);
  }
  const Judge judge = [&](std::span<const double> raw) {
    return job.score(context, given, job.metrics(given), held_out, objective.link(), raw);
  };
  std::vector<double> raw;
  const std::vector<double> blend = choose_blend(trials, judge, raw);

  const auto final_options = [&](const Team& trial) {
    return plan.final_run(trial.options, trial.loop.kept_steps);
  };
  std::vector<FitSpec> finals;
  for (size_t index = 0; index < trials.size(); ++index) {
    if (blend[index] > 0) finals.push_back(final_options(trials[index]));
  }
  Teams finishing(context, job, std::move(finals),
                  std::vector<std::vector<bool>>(plan.final_forests));
  std::vector<std::vector<double>> validation_raw(problem.validation.size());
  for (size_t index = 0; index < trials.size(); ++index) {
    if (blend[index] == 0) continue;
    Team team = std::move(trials[index]);
    if (!stopped) {
      note(context, fmt::format("chose {} for {:.0f}% of the model; training on every row",
                                plan.describe(final_options(team)), 100 * blend[index]));
      Team whole = finishing.train_next();
      stopped = whole.loop.stopped_by_caller;
      if (!stopped) team = std::move(whole);  // a trial is better than a part of the final run
    }
    if (blend[index] == *std::max_element(blend.begin(), blend.end()))
      result.options = team.options;
    add_scaled(result.forest, std::move(team.forest), blend[index]);
    for (size_t set = 0; set < team.validation_raw.size(); ++set)
      add_scaled(validation_raw[set], team.validation_raw[set], blend[index]);
  }
  result.loop = {static_cast<int>(result.forest.trees.size() / objective.scores()), judge(raw),
                 stopped};
  result.options.training.early_stopping_rounds = 0;
  for (size_t set = 0; set < validation_raw.size() && !stopped; ++set) {
    std::ranges::move(job.score(context, given, job.metrics(given), problem.validation[set],
                                objective.link(), validation_raw[set]),
                      std::back_inserter(result.loop.scores));
  }
  result.held_out = {held_out.targets.whole(), held_out.targets.workers.gather(raw)};
  return result;
}

}  // namespace gradfold
