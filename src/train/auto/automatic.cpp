#include "train/auto/automatic.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "core/fail.h"
#include "core/text.h"
#include "dataset/derivation.h"
#include "device/plugins.h"
#include "loss/metrics.h"
#include "train/auto/blend.h"
#include "train/auto/net_team.h"
#include "train/auto/other_splits.h"
#include "trees/boost/row_sample.h"

namespace gradfold {
namespace {

constexpr std::array kTreeFractions{1.0 / 3, 0.5, 2.0 / 3, 1.0};
// The trees keep a share, since importances and leaves are theirs.
constexpr std::array kNetFractions{0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 0.98};
// Nets that take less of the loss than this are not worth a slower and larger model. Chance alone
// takes about a row's worth, so nets and calibration must also take that of several rows.
constexpr double kLeastGain = 0.002;
constexpr double kLeastGainInRows = 4;
// Losses differ widely from one period to the next, so folds in time hold out long spans, and
// several of them. Only the latest are used, since the others train on few of the rows.
constexpr size_t kFoldsInTime = 5;
constexpr Range kFoldsUsedInTime{2, 3};

// A fit that goes on from format version 1 must make the plan that it made.
Plan::Freedom freedom_of(const TreeJob& job, const FitSpec& given, const Objective& objective) {
  TreeSettings settings(given);
  settings.constrain(job.schema);
  const bool is_free = !job.schema.trains_as_version_1() && !job.custom.loss;
  const TreeSpec& trees = given.trees;
  return {.vector_leaves = is_free && job.start == nullptr &&
                           obstacle_to_vector_leaves(settings, objective) == nullptr,
          .sampling = is_free && trees.boosting_type == Boosting::kGbdt &&
                      !trees.subsample.is_set() && !trees.data_sample_strategy.is_set() &&
                      !samples_by_class(settings) && !trees.bagging_by_query.is_set() &&
                      !is_ranking(job.problem.task.objective),
          .smoothing = is_free};
}

// Nothing, unless the model predicts one amount, and with any offsets that the errors include.
HeldOutErrors errors_of(const Context& context, const TreeJob& job, const Objective& objective,
                        const HeldOut& held) {
  const ObjectiveSpec& spec = objective_spec(job.problem.task.objective);
  if (spec.target != ObjectiveSpec::Target::kAmount || objective.scores() != 1 ||
      job.schema.offsets.size() != job.problem.training.columns.offsets.size())
    return {};
  return {apply_link(context, objective.link(), held.raw, held.targets.rows()),
          held.targets.values};
}

TrainedTrees train_to_validation_set(const Context& context, const TreeJob& job, const Plan& plan,
                                     const Objective& objective) {
  const Problem& problem = job.problem;
  const size_t set = first_unseen_set(problem.seen_sets);
  std::vector<double> raw;
  TrainedTrees result = train_trees(
      context, job, plan.for_validation_set(), problem.training, [&](const TreeRun& run) {
        raw.assign(run.raw_scores(set).begin(), run.raw_scores(set).end());
      });
  const Targets& targets = problem.validation[set].targets;
  result.errors =
      errors_of(context, job, objective, {targets.whole(), targets.workers.gather(raw)});
  return result;
}

// The steps of a fit that holds rows out, in the order in which run() takes them.
class FoldedFit {
 public:
  FoldedFit(const Context& context, const TreeJob& job, const FitSpec& given, const Plan& plan,
            Link link, std::vector<Fold> folds)
      : context_(context),
        job_(job),
        given_(given),
        plan_(plan),
        link_(link),
        folds_(std::move(folds)),
        held_out_(job.problem.training.part("held_out", ever_held(folds_), true)),
        blend_([this](std::span<const double> raw) { return score(held_out_, raw); }),
        validation_raw_(job.problem.validation.size()) {}

  TrainedTrees run() {
    note(context_, fmt::format("holding out {} in {} to choose the number of rounds (n_estimators "
                               "sets it)",
                               count_of(held_out_.targets.all_rows(), "row"),
                               count_of(folds_.size(), "fold")));
    try_trees();
    const Effort effort = effort_of(given_);
    const bool goes_further =
        !stopped_ && effort != Effort::kFast && !job_.schema.trains_as_version_1();
    const TargetColumns& columns = job_.problem.training.columns;
    std::vector<Score> other_scores;
    if (goes_further && !columns.time && !columns.group)
      other_scores = score_other_splits(context_, job_, trials_[leader_], folds_);
    const bool is_open = goes_further && can_blend_nets(job_, given_);
    if (is_open) try_nets();
    if (goes_further && effort == Effort::kBest) blend_.refine();
    if (is_open && !job_.schema.target.labels.empty()) blend_.calibrate(least_gain());
    finish_trees();
    finish_nets();

    const size_t scores = result_.forest.base.size();
    result_.loop = {static_cast<int>(result_.forest.trees.size() / scores),
                    score(held_out_, blend_.raw()), stopped_};
    std::vector<Score>& all = result_.loop.scores;
    for (size_t set = 0; set < validation_raw_.size() && !stopped_; ++set)
      std::ranges::move(score(job_.problem.validation[set], validation_raw_[set]),
                        std::back_inserter(all));
    all.insert(all.end(), other_scores.begin(), other_scores.end());
    result_.options.training.early_stopping_rounds = 0;
    result_.held_out = {held_out_.targets.whole(), held_out_.targets.workers.gather(blend_.raw())};
    result_.parts = blend_.parts();
    if (!job_.schema.trains_as_version_1()) shorten_numbers(result_.forest);
    return std::move(result_);
  }

 private:
  std::vector<Score> score(const LabelledRows& set, std::span<const double> raw) const {
    return job_.score(context_, given_, job_.metrics(given_), set, link_, raw);
  }

  // The parts of the blend are the trials, and then the nets.
  double share_of(size_t part) const { return blend_.parts()[part].share; }
  double percent_of(size_t part) const {
    return 100 * fraction_of(blend_.parts()[part], blend_.parts());
  }

  // Where a few large errors make up the loss, the rows count as so many normal ones as would give
  // as steady a sum of squares.
  double least_gain() const {
    const Targets& targets = held_out_.targets.whole();
    auto rows = static_cast<double>(targets.rows());
    if (job_.schema.target.labels.empty()) {
      const std::vector<double> raw = held_out_.targets.workers.gather(blend_.raw());
      double squares = 0;
      double fourths = 0;
      for (size_t row = 0; row < raw.size(); ++row) {
        const double error = raw[row] - targets.values[row];
        const double loss = targets.weight(row) * error * error;
        squares += loss;
        fourths += loss * loss;
      }
      if (fourths > 0) rows = std::min(rows, 3 * squares * squares / fourths);
    }
    return std::max(kLeastGain, kLeastGainInRows / rows);
  }

  void try_trees() {
    Teams trying(context_, job_, plan_.trials, folds_);
    for (size_t index = 0; index < plan_.trials.size() && !stopped_; ++index) {
      const Team& trial = trials_.emplace_back(trying.train_next());
      stopped_ = trial.loop.stopped_by_caller;
      result_.curves.push_back({plan_.trial_names[index], trial.loop.history});
      if (is_better(trial.loop.scores.front(), trials_[leader_].loop.scores.front()))
        leader_ = index;
      if (job_.journal != nullptr && leader_ == index)
        job_.journal->settle(trial.forest, trial.options);
      blend_.offer(plan_.trial_names[index], trial.raw, kTreeFractions);
    }
  }

  NetTeams net_teams(std::vector<Fold> folds) const {
    return {context_, job_, std::move(folds), trials_[leader_].gains, given_.training.random_state};
  }

  void try_nets() {
    note_on_cpu(context_, "the nets of a blend");
    const NetTeams trying = net_teams(folds_);
    double gain = 0;
    for (const SmallNet& recipe : plan_.nets) {
      if (gain < recipe.earlier_gain) break;
      std::optional<NetTeam> team = trying.train(recipe);
      if (!team) break;
      gain += blend_.offer(recipe.name, std::move(team->raw), kNetFractions, least_gain());
      nets_.push_back(std::move(*team));
    }
  }

  void finish_trees() {
    const auto final_options = [&](const Team& trial) {
      return plan_.final_run(trial.options, trial.loop.kept_steps);
    };
    std::vector<FitSpec> finals;
    for (size_t index = 0; index < trials_.size(); ++index) {
      if (share_of(index) > 0) finals.push_back(final_options(trials_[index]));
    }
    Teams finishing(context_, job_, std::move(finals), std::vector<Fold>(plan_.final_forests));
    double largest = 0;
    for (size_t index = 0; index < trials_.size(); ++index) {
      const double share = share_of(index);
      if (share == 0) continue;
      std::optional<Team> whole;
      if (!stopped_) {
        note(context_,
             fmt::format("chose {} for {:.0f}% of the model; training on every row",
                         plan_.describe(final_options(trials_[index])), percent_of(index)));
        stopped_ = whole.emplace(finishing.train_next()).loop.stopped_by_caller;
      }
      Team& team = stopped_ ? trials_[index] : *whole;  // a trial is better than part of a run
      if (share >= largest) result_.options = team.options;
      largest = std::max(largest, share);
      add_scaled(result_.forest, std::move(team.forest), share);
      for (size_t set = 0; set < team.validation_raw.size(); ++set)
        add_scaled(validation_raw_[set], team.validation_raw[set], share);
    }
  }

  // The folds' nets are kept, since together they have seen every row. Those of folds in time have
  // not seen the latest, so they are trained again.
  void finish_nets() {
    std::optional<NetTeams> on_all_rows;
    for (size_t index = 0; index < nets_.size(); ++index) {
      const double share = share_of(trials_.size() + index);
      if (share == 0) continue;
      note(context_, fmt::format("chose {} for {:.0f}% of the model (effort fast leaves them out)",
                                 plan_.nets[index].name, percent_of(trials_.size() + index)));
      NetTeam& team = nets_[index];
      if (job_.problem.training.columns.time && !stopped_) {
        if (!on_all_rows) on_all_rows.emplace(net_teams(std::vector<Fold>(folds_.size())));
        team = on_all_rows->train(plan_.nets[index], team.progress).value_or(team);
      }
      for (BlendNet& net : team.nets) result_.nets.emplace_back(std::move(net)).share *= share;
    }
    if (result_.nets.empty() || validation_raw_.empty() || stopped_) return;
    const TargetStatistics statistics(job_.schema, job_.problem.training, 0, *job_.word_scores);
    for (size_t index = 0; index < validation_raw_.size(); ++index) {
      const LabelledRows& set = job_.problem.validation[index];
      std::vector<FieldReader> readers =
          feature_readers(*set.table, job_.schema, set.columns.indices());
      statistics.attach(readers, set.table == job_.problem.training.table);
      add_net_scores(context_, result_.nets, readers, set.rows, validation_raw_[index].data());
    }
  }

  const Context& context_;
  const TreeJob& job_;
  const FitSpec& given_;
  const Plan& plan_;
  Link link_;
  std::vector<Fold> folds_;
  LabelledRows held_out_;
  Blend blend_;
  std::vector<Team> trials_;
  size_t leader_ = 0;  // the best of the trials
  std::vector<NetTeam> nets_;
  std::vector<std::vector<double>> validation_raw_;  // by set, of the parts that are finished
  bool stopped_ = false;
  TrainedTrees result_;
};

TrainedTrees train_by_plan(const Context& context, const TreeJob& job, const FitSpec& given,
                           const Objective& objective) {
  const Problem& problem = job.problem;
  const Plan plan(given, problem.training.targets, objective, freedom_of(job, given, objective));
  if (problem.has_unseen_set()) return train_to_validation_set(context, job, plan, objective);
  const bool is_timed = problem.training.columns.time.has_value();
  std::vector<Fold> folds =
      problem.folds(is_timed ? kFoldsInTime : plan.folds, given.training.random_state);
  if (problem.training.targets.all_rows() < kFewestRowsToHoldOut || folds.empty()) {
    note(context, "too few rows, groups or times to hold any out, so there is no score");
    return train_trees(context, job, plan.without_validation(), problem.training);
  }
  if (is_timed) std::ranges::reverse(folds);
  const size_t used =
      is_timed ? std::clamp(plan.folds_used, kFoldsUsedInTime.begin, kFoldsUsedInTime.end)
               : plan.folds_used;
  folds.resize(std::min(folds.size(), used));
  TrainedTrees result = FoldedFit(context, job, given, plan, objective.link(), folds).run();
  result.errors = errors_of(context, job, objective, *result.held_out);
  return result;
}

}  // namespace

TrainedTrees train_automatically(const Context& context, const TreeJob& job, const FitSpec& asked) {
  const FitSpec given = with_huber_alpha(context, asked, job.problem.training.targets);
  Objective objective = job.objective(given);
  objective.adapt_to(job.problem.training.targets);
  TrainedTrees result = train_by_plan(context, job, given, objective);
  if (!job.schema.trains_as_version_1()) result.options.trees.effort = effort_of(given);
  return result;
}

}  // namespace gradfold
