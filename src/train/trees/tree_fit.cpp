// Trees on a table: one fit, or one for each fold.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "dataset/derivation.h"
#include "dataset/description.h"
#include "loss/scales.h"
#include "model/file/schema_json.h"
#include "table/table_access.h"
#include "train/auto/automatic.h"
#include "train/auto/recipes.h"
#include "train/fit.h"
#include "train/trees/tree_schema.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

// The usual fraction of distinct rows in a bootstrap sample.
constexpr double kForestSubsample = 0.632;

void check_options(const FitSpec& options, const Table& table, bool validated, bool goes_on) {
  check_family(options, kTrees);
  if (column_count(table) > 0 && column_at(table, 0).images() != nullptr)
    fail_usage("images need a network; choose one with net (--net), such as cnn");
  if (options.trees.n_estimators.is_set() && !validated &&
      options.training.early_stopping_rounds > 0) {
    fail_usage(
        "early_stopping_rounds needs a validation set; give one, or leave n_estimators unset to "
        "hold rows out");
  }
  check_tree_options(options, goes_on);
}

// The biases are part of a ranker's own loss.
void check_position(const Problem& problem, const Custom& custom) {
  if (problem.training.columns.position && (!is_ranking(problem.task.objective) || custom.loss))
    fail_usage("position is for the objectives lambdarank and rank_xendcg; leave it out");
}

// An imported model has no options, so its link says what it was trained for.
std::string objective_of(const ModelState& model) {
  using enum Link::Kind;
  if (model.options.loss.objective.is_set()) return model.options.loss.objective;
  // clang-format off
  switch (model.link.kind) {
    case kExp: return "poisson";
    case kSigmoid: return model.schema.target.labels.empty() ? "cross_entropy" : "multiclassova";
    case kBinary: return "binary";
    case kSoftmax: return "multiclass";
    case kSorted: return "quantile";
    case kSoftplus: return "cross_entropy_lambda";
    case kIdentity: case kSignedSquare: break;
  }
  // clang-format on
  return "regression";
}

// `options` are those that inherit() gave.
Task task_of(const ModelState& model, const FitSpec& options) {
  using enum Link::Kind;
  std::string objective = *options.loss.objective;
  if (objective.empty() || objective == "classification") objective = objective_of(model);
  const ObjectiveSpec& spec = objective_spec(objective);
  const Link link = Objective(objective, 0, 1, options.loss).link();
  const auto unsorted = [](Link::Kind kind) { return kind == kSorted ? kIdentity : kind; };
  const Setting<std::string>& earlier = model.options.loss.objective;
  const bool changes_survival = earlier.is_set() && *earlier != objective &&
                                (spec.is_survival() || objective_spec(*earlier).is_survival());
  if (unsorted(link.kind) != unsorted(model.link.kind) || link.scale != model.link.scale ||
      changes_survival ||
      (spec.target == ObjectiveSpec::Target::kClass) == model.schema.target.labels.empty()) {
    fail_usage(
        "the objective {}{} cannot train on from this model, whose scores mean something else",
        objective,
        options.loss.sigmoid.is_set() || options.loss.reg_sqrt.is_set()
            ? ", with this sigmoid and reg_sqrt,"
            : "");
  }
  return {objective, model.schema.target, model.schema.targets};
}

// `given`, with the starting model's options as defaults, but for its objective and its length.
FitSpec inherit(const FitSpec& given, const ModelState& model) {
  FitSpec inherited = model.options;
  inherited.trees.n_estimators = TreeSpec().n_estimators;
  inherited.training.early_stopping_rounds = TrainingSpec().early_stopping_rounds;
  inherited.loss.objective = LossSpec().objective;
  if (!model.schema.offsets.empty()) inherited.columns.init_score = model.schema.offsets;
  if (model.link.kind == Link::Kind::kSignedSquare) inherited.loss.reg_sqrt = true;
  // An automatic fit may have chosen vector leaves, which must not stand in the way of these.
  const TreeSpec& trees = given.trees;
  if (trees.monotone_constraints.is_set() || trees.linear_tree.value_or(false) ||
      trees.path_smooth > 0)
    inherited.trees.vector_leaves = TreeSpec().vector_leaves;
  // A scale beyond the option's range could not be stored, so task_of refuses that model.
  const double scale = model.link.scale;
  if (scale != 1 && scale >= 1e-9 && scale <= 1e6 && !model.schema.target.labels.empty())
    inherited.loss.sigmoid = scale;
  return with_defaults(given, inherited);
}

// An unset fair_c follows the spread of the targets, though a manual fit keeps 1 where the
// steps stay stable with it. They grow as the square of an error, so they get a bound too.
void scale_fair(const Context& context, const Targets& targets, FitSpec& options) {
  constexpr double kLargestFairStep = 8;  // in multiples of fair_c
  if (*options.loss.objective != "fair" || options.loss.fair_c.is_set()) return;
  const double spread = robust_spread(options.loss.reg_sqrt ? signed_roots(targets) : targets);
  if (options.trees.n_estimators.is_set() && spread >= 1.0 / 16 && spread <= 4) return;
  note(context,
       fmt::format("fair turns linear around an error of {:.3g} (fair_c sets it)", spread));
  options.loss.fair_c = spread;
  options.trees.max_delta_step.set_if_unset(kLargestFairStep * spread);
}

// Puts the trees after those that training started from, and settles the stored options. Unless it
// `counts_rounds`, n_estimators stays as it was asked for.
Model finish_model(const TreeJob& job, ModelParts parts, bool counts_rounds) {
  Forest& forest = parts.forest;
  const auto rounds_of = [&](const Forest& some) {
    return std::ssize(some.trees) / std::ssize(forest.base);
  };
  int64_t rounds = counts_rounds ? rounds_of(forest) : parts.options.trees.n_estimators;
  if (job.start != nullptr) {
    const Forest& earlier = job.start->forest;
    rounds += rounds_of(earlier);
    forest.base = earlier.base;
    forest.trees.insert(forest.trees.begin(), earlier.trees.begin(), earlier.trees.end());
    parts.blend_nets = job.start->blend_nets;
  }
  parts.options.trees.n_estimators = rounds;
  if (job.problem.validation.empty()) parts.options.training.early_stopping_rounds = 0;
  parts.options = stored_options(parts.options, kTrees);
  with_inputs_as_nodes(parts.blend_nets, forest,
                       [&] { forget_unused_labels(parts.schema, forest); });
  return make_model(std::move(parts));
}

Schema choose_schema(const Context& context, const Problem& problem) {
  const LabelledRows& set = problem.training;
  Schema schema =
      choose_tree_schema(context, *set.table, problem.features, set.rows, set.targets.workers);
  schema.target = problem.task.target;
  schema.targets = problem.task.targets;
  return schema;
}

// It may move the training rows out of `problem`, which is the job's.
Fit fit_problem(const Context& context, Problem& problem, TreeJob job, FitSpec options,
                Checkpoint* checkpoint) {
  options.loss.objective = problem.task.objective;
  check_position(problem, job.custom);
  scale_fair(context, problem.training.targets, options);
  if (options.trees.boosting_type == Boosting::kRandomForest)
    options.trees.subsample.set_if_unset(kForestSubsample);
  const bool automatic = !options.trees.n_estimators.is_set();
  const size_t rows = problem.training.targets.all_rows();
  job.schema.offsets = offsets_to_remember(problem.training);
  if (checkpoint != nullptr && checkpoint->resumed())
    job.schema.float_edges = get_schema(*checkpoint->resumed()).float_edges;
  const bool derives = automatic && job.start == nullptr && options.trees.derive_features;
  if (derives) {
    TreeSettings settings(options);
    settings.constrain(job.schema);
    job.unused = derive_features(context, problem.training, problem.features, settings.monotone,
                                 effort_of(options) == Effort::kFast, job.schema);
  }
  job.traces = options.outputs.report.is_set();
  Schema schema = job.schema;
  if (derives && !schema.derived.empty())
    schema.derived = TargetStatistics(schema, problem.training, 0, *job.word_scores).derived();
  const Objective objective = job.objective(options);
  const size_t scores = objective.scores();

  TrainedTrees trained;
  const auto train = [&] {
    trained = automatic ? train_automatically(context, job, options)
                        : train_trees(context, job, options, std::move(problem.training));
  };
  std::optional<TreeJournal> journal;
  if (checkpoint != nullptr && checkpoint->is_on()) {
    job.journal =
        &journal.emplace(*checkpoint, schema, scores, [&](Forest forest, const FitSpec& used) {
          return finish_model(job, {schema, used, objective.link(), std::move(forest)}, true);
        });
    checkpoint->guard(train, [&] { journal->save(); });
  } else {
    train();
  }
  const Model model = finish_model(job,
                                   {.schema = std::move(schema),
                                    .options = trained.options,
                                    .link = objective.link(),
                                    .forest = std::move(trained.forest),
                                    .blend_nets = std::move(trained.nets),
                                    .errors = std::move(trained.errors)},
                                   automatic || trained.loop.stopped_by_caller);
  if (journal && checkpoint->keeps_last()) journal->save(model);
  return {model,
          {rows, trained.loop.scores, std::move(trained.curves), std::move(trained.held_out),
           problem.seen_sets, std::move(trained.parts)},
          static_cast<int>(state_of(model).forest.trees.size() / scores),
          trained.loop.stopped_by_caller};
}

void add_summaries(std::vector<Score>& scores, size_t folds) {
  const size_t metrics = scores.size() / folds;
  scores.resize((folds + 2) * metrics);
  for (size_t index = 0; index < metrics; ++index) {
    Score& mean = scores[folds * metrics + index] = scores[index];
    Score& spread = scores[(folds + 1) * metrics + index] = scores[index];
    double sum = 0;
    double squares = 0;
    for (size_t fold = 0; fold < folds; ++fold) sum += scores[fold * metrics + index].value;
    mean.set = "mean";
    mean.value = sum / static_cast<double>(folds);
    for (size_t fold = 0; fold < folds; ++fold)
      squares += std::pow(scores[fold * metrics + index].value - mean.value, 2);
    spread.set = "sd";
    spread.value = std::sqrt(squares / static_cast<double>(folds - 1));
  }
}

}  // namespace

Fit fit_trees(const Context& context, const Table& table, const FitRequest& request,
              const std::vector<Table>& valid) {
  const FitSpec& given = request.options;
  const ModelState* state = request.start ? &state_of(*request.start) : nullptr;
  const FitSpec options = state != nullptr ? inherit(given, *state) : given;
  check_options(options, table, !valid.empty(), state != nullptr);
  if (given.trees.effort.is_set() && given.trees.n_estimators.is_set())
    note(context, "effort has no effect, since n_estimators makes the fit manual");
  Checkpoint checkpoint(context, given, [&] {
    return with_start(digest_tables(context, table, valid), request.start);
  });
  const std::optional<Task> known =
      state != nullptr ? std::optional(task_of(*state, options)) : std::nullopt;
  Problem problem(context, table, options, valid, known ? &*known : nullptr);
  const bool holds_rows_out = !options.trees.n_estimators.is_set() && !problem.has_unseen_set() &&
                              problem.training.targets.all_rows() >= kFewestRowsToHoldOut;
  BinStore bins(holds_rows_out ? problem.bins_for_folds() : problem.training.bin_source(),
                request.bins);
  if (state == nullptr)
    return fit_problem(context, problem,
                       {problem, request.custom, bins, nullptr, choose_schema(context, problem)},
                       options, &checkpoint);

  ModelParts parts = static_cast<const ModelParts&>(*state);
  parts.schema.target = problem.task.target;
  parts.schema.targets = problem.task.targets;
  std::vector<bool> gained;
  with_inputs_as_nodes(parts.blend_nets, parts.forest, [&] {
    admit_new_columns(problem, parts);
    gained = admit_new_labels(problem, parts);
  });
  const ModelState widened(std::move(parts));
  TreeJob job{problem,  request.custom, bins,
              &widened, widened.schema, unsplittable_features(widened.schema)};
  // A lookup has no statistics for a new category, so the trees split on the category itself.
  for (size_t feature = 0; feature < gained.size(); ++feature) {
    if (gained[feature] && code_count(job.schema.features[feature]) <= UINT16_MAX)
      job.unused[feature] = false;
  }
  return fit_problem(context, problem, std::move(job), options, &checkpoint);
}

std::vector<Score> score_folds(const Context& context, const Table& table,
                               const FitRequest& request, int folds) {
  FitSpec options = request.options;
  if (options.sources.net.is_set() || options.sources.init_model.is_set())
    fail_usage("cross-validation trains trees from the start; leave out net and init_model");
  check_options(options, table, false, false);
  const Problem whole(context, table, options, {});
  const auto held = whole.folds(std::clamp(folds, 2, 1000), options.training.random_state);
  if (std::cmp_not_equal(held.size(), folds) || held.empty())
    fail_usage(
        "cross-validation takes 2 to 1000 folds, and no more than there are rows or groups, or "
        "times after the first; got {}",
        folds);
  // Every fold is measured alike, so fair's scale is that of all the rows.
  scale_fair(context, whole.training.targets, options);
  BinStore bins(whole.bins_for_folds(), request.bins);
  const Schema schema = choose_schema(context, whole);
  const TreeJob job{whole, request.custom, bins};
  std::vector<Score> scores;
  for (size_t fold = 0; fold < held.size(); ++fold) {
    Problem problem = whole.on_rows(held[fold].trains, options);
    const Fit result =
        fit_problem(context, problem, {problem, job.custom, bins, {}, schema}, options, nullptr);
    const ModelState& model = state_of(result.model);
    const LabelledRows set =
        whole.training.part(fmt::format("fold_{}", fold), held[fold].held, true);
    Buffer<double> raw = raw_scores(context, model, table, set.rows, set.columns.indices());
    add_offsets(set.targets, raw);
    const std::vector<Score> measured =
        job.score(context, options, job.metrics(options), set, model.link, raw);
    scores.insert(scores.end(), measured.begin(), measured.end());
  }
  add_summaries(scores, held.size());
  return scores;
}

}  // namespace gradfold
