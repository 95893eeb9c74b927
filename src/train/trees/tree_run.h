#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dataset/target_statistics.h"
#include "model/fit_result.h"
#include "model/model_state.h"
#include "train/checkpoint/tree_journal.h"
#include "train/loop.h"
#include "train/problem.h"
#include "trees/boost/booster.h"

namespace gradfold {

// What the forests that train together start from.
struct RunSetup {
  FitSpec options;
  BinSource source;  // the rows that were binned, of which each forest trains on some
  BinRules rules;
  std::shared_ptr<const BinnedFeatures> features;  // without the derived ones
};

// What every forest of one fit shares.
struct TreeJob {
  const Problem& problem;
  const Custom& custom;
  BinStore& bins;                     // of the training rows, or of more
  const ModelState* start = nullptr;  // the model that training goes on from
  Schema schema = {};
  std::vector<bool> unused = {};  // by feature: the trees may not split on it; or empty
  TreeJournal* journal = nullptr;
  bool traces = false;           // whether a run on all the rows records its training loss
  bool has_own_defaults = true;  // not LightGBM's, which follow no scale and have no cat_penalty
  std::shared_ptr<WordScoreStore> word_scores = std::make_shared<WordScoreStore>();
  // The work that the fit has said runs on the CPU and not on its device.
  std::shared_ptr<std::set<std::string>> noted = std::make_shared<std::set<std::string>>();

  // The journal's trees for the next run, or null.
  std::vector<Tree>* next_run() const {
    return journal != nullptr ? &journal->next_run() : nullptr;
  }
  void save_if_due() const {
    if (journal != nullptr && journal->is_due()) journal->save();
  }
  // Calls run_loop, and saves checkpoints. `so_far` gives the forest that has been kept.
  LoopResult loop(const Context& context, const FitSpec& options, const LoopPlan& plan,
                  const std::function<Forest()>& so_far,
                  const std::function<std::vector<Score>()>& step) const;

  // Follows the option `memory` for that many forests at once, and takes their bins from `store`.
  RunSetup set_up(const Context& context, FitSpec options, size_t forests, BinStore& store) const;

  Objective objective(const FitSpec& options) const;
  std::vector<std::string> metrics(const FitSpec& options) const;
  // Scores a set by `metrics` and the custom ones. The one that decides early stopping is first.
  std::vector<Score> score(const Context& context, const FitSpec& options,
                           const std::vector<std::string>& metrics, const LabelledRows& set,
                           Link link, std::span<const double> raw) const;
};

// One forest, trained a round at a time. The context and the job must outlive it.
class TreeRun {
 public:
  TreeRun(const Context& context, const TreeJob& job, const RunSetup& setup, LabelledRows training,
          std::vector<LabelledRows> validation, const std::vector<std::string>& metrics,
          std::vector<Tree>* journal);

  // Returns the round's trees.
  std::span<const Tree> grow();
  // Grows a round, and returns the validation scores after it.
  std::vector<Score> step();
  Score training_score();
  // Marks the rounds so far as those that forest() returns.
  void keep() { booster_->keep(); }

  // Takes the learning rate, the seed and the options of growth and sampling from `options`.
  void change(const FitSpec& options);

  Booster& booster() { return *booster_; }
  const Objective& objective() const { return objective_; }
  const LabelledRows& training() const { return training_; }
  std::span<const double> raw_scores(size_t set) const { return booster_->watched_scores(set); }
  // The kept trees, without those of the model that it started from.
  Forest forest() const { return {base_, booster_->kept_trees()}; }

 private:
  TreeSettings settings_from(const FitSpec& options) const;
  Buffer<double> starting_scores(const LabelledRows& set) const;

  const Context& context_;
  const TreeJob& job_;
  FitSpec options_;
  std::vector<std::string> metrics_;
  TreeSettings settings_;
  Objective objective_;
  LabelledRows training_;
  std::vector<LabelledRows> validation_;
  std::vector<double> base_;
  std::shared_ptr<const BinnedFeatures> features_;
  std::optional<TargetStatistics> statistics_;  // kept while linear leaves read them
  std::deque<BinnedTable> validation_tables_;
  std::optional<Booster> booster_;
  std::vector<Tree>* journal_;
  size_t trees_ = 0;
  double hessian_unit_ = 1;
};

struct TrainedTrees {
  Forest forest;    // without the trees of the model that it started from
  FitSpec options;  // all that it was trained with
  LoopResult loop;
  std::vector<LearningCurve> curves = {};
  std::optional<HeldOut> held_out = {};
  std::vector<BlendNet> nets = {};
  HeldOutErrors errors = {};
  std::vector<TriedPart> parts = {};
};

// Throws if options contradict each other. `goes_on` says that there is a model to start from.
void check_tree_options(const FitSpec& options, bool goes_on);

LoopPlan loop_plan(const FitSpec& options, bool validated);

// Where huber's `alpha` is unset, makes it follow the spread of the targets. A manual fit keeps the
// usual one if the spread is ordinary.
FitSpec with_huber_alpha(const Context& context, FitSpec options, const Targets& targets);

// Trains one forest on all the training rows. `given` has `n_estimators`. `on_keep` is called after
// each round that is the best so far.
TrainedTrees train_trees(const Context& context, const TreeJob& job, const FitSpec& given,
                         LabelledRows training,
                         const std::function<void(const TreeRun&)>& on_keep = nullptr);

}  // namespace gradfold
