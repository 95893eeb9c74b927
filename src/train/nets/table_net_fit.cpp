// A network on a table or on images.
#include <cmath>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/text.h"
#include "loss/metrics.h"
#include "table/table_access.h"
#include "train/nets/image_fit.h"
#include "train/nets/table_source.h"
#include "train/problem.h"

namespace gradfold {
namespace {

// These bound an automatic fit. A small table's epochs are few steps each, so it gets more of them.
constexpr int64_t kMostEpochs = 200;
constexpr int64_t kMostSteps = 1000;
constexpr int64_t kPatience = 8;
constexpr int64_t kPatienceSteps = 100;
constexpr int kEpochsWithoutValidation = 100;

void standardise_target(const Targets& targets, NetReading& reading) {
  const auto [mean, deviation] = moments_of(targets.values);
  reading.offset = mean;
  reading.scale = std::max(deviation, 1e-9 * std::fabs(mean) + 1e-100);
}

// What the training rows decide: the columns' encoding, and so the sizes of the layers.
struct TableNet {
  TableNet(const Context& context, const NetRecipe& recipe, const Problem& problem,
           const LabelledRows& training)
      : graph(recipe.graph) {
    if (recipe.start) {
      schema = state_of(*recipe.start).schema;
      reading = recipe.start_net()->reading;
    } else {
      schema.target = problem.task.target;
      reading.table = learn_encoding(context, *training.table, problem.features, training.rows,
                                     graph, *recipe.options.net.bag_sep, schema);
      if (schema.target.labels.empty()) standardise_target(training.targets, reading);
    }
    if (graph.find_type("table") != nullptr)
      graph = expand_table_layer(graph, schema, *reading.table);
    if (is_image(schema)) graph = with_image_shape(graph, schema.features.front().shape);
    fit_last_layer(graph, problem.task.objective == "multiclass" ? schema.target.labels.size() : 1);
    reading.table->check(schema, Blueprint(graph));
  }

  EncodedTable encode(const Context& context, const LabelledRows& set) const {
    return {context, *set.table, schema, *reading.table, set.rows, set.columns.indices()};
  }

  GraphSpec graph;
  Schema schema;
  NetReading reading;
};

Fit run_net(const Context& context, const NetRecipe& recipe, const FitSpec& options,
            const Problem& problem, const LabelledRows& training,
            const std::vector<LabelledRows>& validation, NetJournal& journal) {
  const TableNet net(context, recipe, problem, training);
  const std::vector<std::string> metrics =
      choose_metrics(*options.loss.metric, net.schema.target.labels.size());
  Trainer trainer(context, net.graph, options);
  recipe.set_first_weights(trainer);
  TableSource source(context, net.encode(context, training), training.targets, std::nullopt,
                     net.reading, options);
  std::vector<EncodedTable> watched;
  for (const LabelledRows& set : validation) watched.push_back(net.encode(context, set));
  NetRun run{trainer,
             source,
             journal,
             validation.size(),
             [&](size_t set) {
               return measure_net(context, trainer, net.reading, watched[set], validation[set].name,
                                  metrics, validation[set].targets);
             },
             [&] { return make_net_model(net.graph, trainer, net.schema, net.reading); }};
  run.is_trial = &training != &problem.training;
  if (!run.is_trial) run.seen_sets = problem.seen_sets;
  Fit result = run_epochs(context, run);
  result.record.rows = training.rows.size();
  result.record.seen_sets = problem.seen_sets;
  return result;
}

}  // namespace

Fit fit_table_net(const Context& context, const Table& table, const FitRequest& request,
                  const std::vector<Table>& valid) {
  const FitSpec& given = request.options;
  NetRecipe recipe(request);
  flatten_images(recipe.graph, table);
  const bool of_images = recipe.graph.find_image_input() != nullptr;
  if (!recipe.start && !of_images && recipe.graph.find_type("table") == nullptr)
    fail_usage(
        "a net that trains on a table or on images needs a table layer, as mlp has, or an image "
        "layer, as cnn has");
  if (recipe.graph.find_type("signal") != nullptr &&
      (recipe.options.net.flip || recipe.options.net.shift > 0))
    fail_usage("flip and shift are for images, but this net reads signals");
  Checkpoint checkpoint(context, given, [&, recipe] {
    return recipe.identify(digest_tables(context, table, valid));
  });
  NetJournal journal(checkpoint);
  if (makes_images(recipe, table))
    return fit_image_to_image(context, recipe, table, valid, journal);
  if (of_images && given.columns.target.is_set() &&
      column_at(table, find_target_columns(table, given).targets.front()).images() != nullptr)
    fail_usage(
        "this net does not make images, so its target must be labels or numbers; or use "
        "autoencoder");
  FitSpec options = of_images ? with_image_labels(recipe.options, table) : recipe.options;
  std::optional<Task> known;
  if (recipe.start) {
    if (!recipe.start_net()->reading.table)
      fail_usage("the model to start from was not trained on a table");
    known = {*state_of(*recipe.start).options.loss.objective,
             state_of(*recipe.start).schema.target};
  }
  const Problem problem(context, table, options, valid, known ? &*known : nullptr);
  if (!problem.task.targets.empty() || problem.task.objective == "lambdarank")
    fail_usage("a network on a table learns one target, by regression or as classes; use trees");
  options.loss.objective = problem.task.objective;
  recipe = with_new_labels(std::move(recipe), problem.training);
  const auto run_on_all_rows = [&](const FitSpec& settings) {
    return run_net(context, recipe, settings, problem, problem.training, problem.validation,
                   journal);
  };
  if (options.net.epochs.is_set()) return run_on_all_rows(options);

  const auto steps =
      static_cast<int64_t>(ceil_div(problem.training.rows.size(), options.net.batch_size));
  const auto patience = std::max(kPatience, kPatienceSteps / steps);
  FitSpec trial = options;
  trial.net.epochs = std::max(kMostEpochs, kMostSteps / steps);
  if (trial.training.early_stopping_rounds == 0) trial.training.early_stopping_rounds = patience;
  if (options.net.schedule == Schedule::kCosine || options.net.schedule == Schedule::kLinear)
    fail_usage("the cosine or the linear schedule needs epochs; set it");
  if (problem.has_unseen_set()) return run_on_all_rows(trial);

  options.net.epochs = kEpochsWithoutValidation;
  options.training.early_stopping_rounds = 0;
  const auto parts = problem.hold_out(options.training.random_state);
  if (!parts) return run_on_all_rows(options);
  note(context, fmt::format("holding out {} to choose the number of epochs (epochs sets it)",
                            count_of(parts->second.rows.size(), "row")));
  trial.outputs.save_every = 0;
  Fit chosen = run_net(context, recipe, trial, problem, parts->first, {parts->second}, journal);
  if (chosen.stopped_by_caller) return chosen;
  note(context, fmt::format("chose {}; training on every row", count_of(chosen.rounds, "epoch")));
  options.net.epochs = chosen.rounds;
  Fit result = run_on_all_rows(options);
  // The trial's training loss is the one that goes with the held-out scores.
  std::vector<Score>& scores = result.record.scores;
  scores.pop_back();
  scores.insert(scores.begin(), chosen.record.scores.begin(), chosen.record.scores.end());
  result.record.curves.insert(result.record.curves.begin(), chosen.record.curves.front());
  if (options.outputs.report.is_set()) {
    const LabelledRows& held = parts->second;
    const Uninterrupted shield(context);
    const Buffer<double> raw =
        raw_scores(context, state_of(chosen.model), table, held.rows, held.columns.indices());
    result.record.held_out = {held.targets, {raw.begin(), raw.end()}};
  }
  return result;
}

}  // namespace gradfold
