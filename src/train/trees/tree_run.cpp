#include "train/trees/tree_run.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "device/plugins.h"
#include "loss/custom.h"
#include "loss/metrics.h"
#include "loss/scales.h"
#include "trees/boost/row_sample.h"

namespace gradfold {
namespace {

void scale_positives(Targets& targets, const Task& task, double factor) {
  if (factor == 1 || task.objective == "multiclassova") return;  // whose loss applies it
  if (task.objective != "binary") fail_usage("scale_pos_weight needs a binary target");
  targets.weights.resize(targets.rows(), 1);
  targets.kept_whole.reset();
  for (size_t row = 0; row < targets.rows(); ++row) {
    if (targets.values[row] == 1) targets.weights[row] *= factor;
  }
}

// Where `rows` rows would not fit in the option `memory`, this first gives up the row-major copy of
// the bins. It returns whether even then the bins must lie on disk.
bool keep_within_memory(const Context& context, const TreeJob& job, const BinRules& rules,
                        FitSpec& options, size_t rows, size_t forests) {
  const size_t memory = options.trees.memory;
  if (memory == 0) return false;
  size_t bin_bytes = 0;
  for (size_t index = 0; const Field& feature : job.schema.tree_features()) {
    const size_t max_bin = rules.max_bin_of(index++);
    bin_bytes += (feature.is_categorical() ? code_count(feature) : max_bin) > 255 ? 2 : 1;
  }
  // Linear leaves copy the values on each row's path, which seldom has more than 12 features.
  const size_t path_bytes = options.trees.linear_tree.value_or(false)
                                ? 8 * (2 + std::min<size_t>(job.schema.features.size(), 12))
                                : 0;
  // Scores, gradients and hessians; then targets, weights, cells, the partition and a few columns.
  const size_t needed =
      forests * rows *
      (16 * job.objective(options).scores() + 8 * (job.problem.training.targets.columns + 1) + 16 +
       2 + kSpilledColumnsAtOnce + path_bytes);
  const size_t usable = memory - memory / 16;  // the reader has the rest
  if (needed + rows * (bin_bytes + forests * bin_bytes * 5 / 4) <= usable) return false;
  options.trees.histogram_layout = BinLayout::kColumns;
  if (needed + rows * bin_bytes <= usable) return false;
  note(context, needed <= usable ? "keeping the bins on disk, to stay within memory"
                                 : fmt::format("keeping the bins on disk, but the scores and "
                                               "gradients need {} MiB, so memory will be exceeded",
                                               ceil_div(needed, 1 << 20)));
  return true;
}

}  // namespace

LoopResult TreeJob::loop(const Context& context, const FitSpec& options, const LoopPlan& plan,
                         const std::function<Forest()>& so_far,
                         const std::function<std::vector<Score>()>& step) const {
  if (journal == nullptr) return run_loop(context, plan, step);
  LoopResult result;
  journal->follow(options, so_far, [&] {
    result = run_loop(context, plan, [&] {
      save_if_due();
      return step();
    });
  });
  return result;
}

RunSetup TreeJob::set_up(const Context& context, FitSpec options, size_t forests,
                         BinStore& store) const {
  size_t rows = store.source().rows.size();
  for (const LabelledRows& set : problem.validation) rows += set.rows.size();
  const TreeSpec& trees = options.trees;
  BinRules rules = bin_rules(trees, schema);
  rules.spills = keep_within_memory(context, *this, rules, options, rows, forests);
  // A sparse feature with too few entries for a leaf can never split, so it need not be binned.
  // Where features are sampled it keeps its place in the draw, as a dense one would.
  const bool samples = trees.colsample_bytree < 1 || trees.colsample_bynode < 1;
  return {options, store.source(), rules,
          store.get(context, schema, rules, unused, samples ? 0 : *trees.min_child_samples)};
}

Objective TreeJob::objective(const FitSpec& options) const {
  return {problem.task.objective, problem.task.target.labels.size(),
          problem.training.targets.columns, options.loss, &custom};
}

std::vector<std::string> TreeJob::metrics(const FitSpec& options) const {
  return choose_metrics(*options.loss.metric, problem.task.target.labels.size(),
                        problem.task.objective);
}

std::vector<Score> TreeJob::score(const Context& context, const FitSpec& options,
                                  const std::vector<std::string>& metrics, const LabelledRows& set,
                                  Link link, std::span<const double> raw) const {
  std::vector<Score> scores =
      measure(context, set.name, metrics, set.targets, link, raw, options.loss);
  if (!custom.metrics) return scores;
  const Targets& targets = set.targets.whole();
  const std::vector<Score> own =
      custom_metrics(custom, set.name, targets,
                     apply_link(context, link, set.targets.workers.gather(raw), targets.rows()));
  scores.insert(options.loss.metric.is_set() ? scores.end() : scores.begin(), own.begin(),
                own.end());
  return scores;
}

TreeRun::TreeRun(const Context& context, const TreeJob& job, const RunSetup& setup,
                 LabelledRows training, std::vector<LabelledRows> validation,
                 const std::vector<std::string>& metrics, std::vector<Tree>* journal)
    : context_(context),
      job_(job),
      options_(setup.options),
      metrics_(metrics),
      settings_(options_),
      objective_(job.objective(options_)),
      training_(std::move(training)),
      validation_(std::move(validation)),
      features_(setup.features),
      journal_(journal) {
  hessian_unit_ = objective_.hessian_unit(training_.targets);
  objective_.adapt_to(training_.targets);
  settings_ = settings_from(options_);
  // Target statistics are of this run's rows alone, so that no held-out target leaks in.
  if (job.start == nullptr && !job.schema.derived.empty())
    statistics_.emplace(job.schema, training_, settings_.seed, *job.word_scores);
  const auto readers_of = [&](const LabelledRows& set) {
    std::vector<FieldReader> readers =
        feature_readers(*set.table, job.schema, set.columns.indices());
    if (statistics_) statistics_->attach(readers, set.table == training_.table);
    return readers;
  };
  const bool is_linear = settings_.linear_tree.value_or(false);
  const auto raw_rows_of = [&](const LabelledRows& set) {
    return is_linear ? RawRows{&job.schema, readers_of(set), set.rows} : RawRows();
  };
  const BinSource& source = setup.source;
  RowSet own_rows = training_.rows.within(source.rows);
  if (const size_t derived = job.schema.derived.size(); derived > 0) {
    const std::vector<FieldReader> readers = readers_of(training_);
    const auto all = std::make_shared<BinnedFeatures>(*features_);
    all->append({context, source, {}, std::span(readers).last(derived), setup.rules});
    features_ = all;
  }
  scale_positives(training_.targets, job.problem.task, options_.loss.scale_pos_weight);
  base_ =
      job.start != nullptr ? job.start->forest.base : objective_.starting_scores(training_.targets);
  if (base_.size() != objective_.scores()) {
    fail_usage("the model to start from has {}, and this objective needs {}",
               count_of(base_.size(), "score"), objective_.scores());
  }
  std::vector<ScoredRows> watched;
  for (const LabelledRows& set : validation_) {
    const bool is_binned = set.table == source.table && own_rows.size() < source.rows.size();
    if (!is_binned)
      validation_tables_.emplace_back(context, readers_of(set), features_->bins, set.rows,
                                      setup.rules.spills);
    watched.push_back({is_binned ? BinnedView(features_->table, set.rows.within(source.rows))
                                 : BinnedView(validation_tables_.back()),
                       starting_scores(set), raw_rows_of(set)});
  }
  booster_.emplace(context, settings_, objective_, *features_, training_.targets,
                   ScoredRows{{features_->table, std::move(own_rows)},
                              starting_scores(training_),
                              raw_rows_of(training_)},
                   std::move(watched),
                   job.start != nullptr ? job.start->forest.trees.size() / base_.size() : 0);
  if (!is_linear) statistics_.reset();
  const char* on_host = device_of(context) != nullptr ? booster_->work_on_host() : nullptr;
  if (on_host != nullptr && job.noted->insert(on_host).second) note_on_cpu(context, on_host);
}

TreeSettings TreeRun::settings_from(const FitSpec& options) const {
  TreeSettings settings(options);
  settings.constrain(job_.schema);
  if (job_.has_own_defaults) settings.scale_defaults(hessian_unit_);
  const bool penalises = job_.has_own_defaults && !job_.schema.trains_as_version_1();
  settings.cat_penalty.set_if_unset(penalises ? 1 : 0);
  const Targets& targets = training_.targets;
  const std::string& objective = job_.problem.task.objective;
  if (samples_by_class(settings)) {
    if (objective != "binary")
      fail_usage(
          "pos_bagging_fraction and neg_bagging_fraction need a binary target; use subsample");
    settings.subsample = fraction_by_class(settings, targets);
  }
  if (settings.bagging_by_query.value_or(false) && !targets.workers.any(targets.groups.count() > 0))
    fail_usage("bagging_by_query needs group, which says what query each row is of");
  if (settings.vector_leaves.value_or(false) && objective_.scores() > 1) {
    if (const char* obstacle = obstacle_to_vector_leaves(settings, objective_))
      fail_usage("vector_leaves cannot go with {}; leave out one of them", obstacle);
  }
  if (!settings.linear_tree.value_or(false)) return settings;
  if (std::ranges::any_of(settings.monotone, [](int8_t direction) { return direction != 0; }))
    fail_usage("linear_tree cannot keep to monotone_constraints; leave out one of them");
  if (objective_.leaf_quantile(0)) {
    fail_usage("linear_tree cannot fit the objective {}, whose leaves are quantiles{}", objective,
               objective == "huber" ? " where alpha is so small beside the targets; raise alpha"
                                    : "; use regression or huber");
  }
  return settings;
}

Buffer<double> TreeRun::starting_scores(const LabelledRows& set) const {
  const size_t rows = set.rows.size();
  Buffer<double> scores;
  if (job_.start != nullptr) {
    scores =
        gradfold::raw_scores(context_, *job_.start, *set.table, set.rows, set.columns.indices());
  } else {
    scores.reset(base_.size() * rows);
    for (size_t output = 0; output < base_.size(); ++output)
      std::fill_n(scores.data() + output * rows, rows, base_[output]);
  }
  add_offsets(set.targets, scores);
  return scores;
}

void TreeRun::change(const FitSpec& options) {
  options_.training.learning_rate = settings_.learning_rate = options.training.learning_rate;
  if (options_as_text(options) == options_as_text(options_)) return;
  if (options.trees.linear_tree.value_or(false) != settings_.linear_tree.value_or(false))
    fail_usage("linear_tree cannot change between rounds; train on from the model with init_model");
  settings_ = settings_from(options);
  options_ = options;
  booster_->settings_changed();
}

std::span<const Tree> TreeRun::grow() {
  const size_t first = std::exchange(trees_, trees_ + base_.size());
  if (journal_ != nullptr && first < journal_->size())
    return booster_->grow_round(std::span(*journal_).subspan(first, base_.size()));
  const std::span<const Tree> grown = booster_->grow_round();
  if (journal_ != nullptr) journal_->insert(journal_->end(), grown.begin(), grown.end());
  return grown;
}

std::vector<Score> TreeRun::step() {
  grow();
  std::vector<Score> scores;
  for (size_t index = 0; index < validation_.size(); ++index) {
    std::ranges::move(job_.score(context_, options_, metrics_, validation_[index],
                                 objective_.link(), raw_scores(index)),
                      std::back_inserter(scores));
  }
  return scores;
}

Score TreeRun::training_score() {
  return measure(context_, "training", {metrics_.front()}, training_.targets, objective_.link(),
                 booster_->training_scores(), options_.loss)
      .front();
}

void check_tree_options(const FitSpec& options, bool goes_on) {
  const TreeSettings settings(options);
  if (settings.goss && options.trees.subsample < 1)
    fail_usage("goss samples the rows itself; leave out subsample");
  const bool by_query = settings.bagging_by_query.value_or(false);
  if (settings.goss && settings.mvs)
    fail_usage("goss and mvs are two ways to sample rows; use boosting_type gbdt with mvs");
  const char* by_gradient = settings.goss ? "goss" : settings.mvs ? "mvs" : nullptr;
  if (samples_by_class(settings) && (by_gradient != nullptr || by_query)) {
    fail_usage("{} cannot sample by class; leave out pos_bagging_fraction and neg_bagging_fraction",
               by_gradient != nullptr ? by_gradient : "bagging_by_query");
  }
  if (by_gradient != nullptr && by_query)
    fail_usage("{} samples the rows itself; leave out bagging_by_query", by_gradient);
  if (settings.linear_tree.value_or(false) && settings.zero_as_missing.value_or(false))
    fail_usage(
        "zero_as_missing must be false when fitting linear trees; mark missing values as NaN");
  if (settings.goss && settings.top_rate + settings.other_rate > 1)
    fail_usage("top_rate and other_rate add up to more than 1");
  if (settings.is_random_forest() && (goes_on || by_gradient != nullptr))
    fail_usage("a random forest cannot use {}; use boosting_type gbdt",
               goes_on ? "init_model" : by_gradient);
}

LoopPlan loop_plan(const FitSpec& options, bool validated) {
  return {static_cast<int>(options.trees.n_estimators),
          validated ? static_cast<int>(options.training.early_stopping_rounds) : 0};
}

FitSpec with_huber_alpha(const Context& context, FitSpec options, const Targets& targets) {
  if (*options.loss.objective != "huber" || options.loss.alpha.is_set()) return options;
  double spread = robust_spread(targets);
  if (options.trees.n_estimators.is_set()) spread = snap_to_one(spread);
  if (spread == 1) return options;
  note(context, fmt::format("huber turns linear at an error of {:.3g} (alpha sets it)",
                            kUsualAlpha * spread));
  options.loss.alpha = TextList{format_number(kUsualAlpha * spread)};
  return options;
}

TrainedTrees train_trees(const Context& context, const TreeJob& job, const FitSpec& given,
                         LabelledRows training,
                         const std::function<void(const TreeRun&)>& on_keep) {
  const FitSpec options = with_huber_alpha(context, given, training.targets);
  TreeRun run(context, job, job.set_up(context, options, 1, job.bins), std::move(training),
              job.problem.validation, job.metrics(options), job.next_run());
  LoopPlan plan = loop_plan(options, !job.problem.validation.empty());
  plan.keep = [&] {
    run.keep();
    if (on_keep) on_keep(run);
  };
  plan.ignored_sets = job.problem.seen_sets;
  const bool traces = job.traces && options.trees.boosting_type != Boosting::kRandomForest;
  History training_loss;
  LoopResult loop = job.loop(
      context, options, plan, [&] { return run.forest(); },
      [&] {
        std::vector<Score> scores = run.step();
        if (traces) training_loss.push_back({run.training_score()});
        return scores;
      });
  History validation = std::move(loop.history);
  Forest forest = run.forest();
  if (std::ranges::all_of(forest.trees, [](const Tree& tree) { return tree.nodes.empty(); })) {
    note(context,
         "no tree found a split, so the trees give every row the same score; min_child_samples, "
         "min_child_weight or a penalty may be too large for these rows");
  }
  return {std::move(forest),
          options,
          std::move(loop),
          {{"", std::move(training_loss)}, {"", std::move(validation)}}};
}

}  // namespace gradfold
