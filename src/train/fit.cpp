#include "train/fit.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/option_specs.h"
#include "core/random.h"
#include "core/text.h"
#include "data/table_access.h"
#include "train/tree_run.h"

namespace gradfold {
namespace {

// For an automatic fit.
constexpr int kMostRounds = 2000;
constexpr int kPatience = 30;
constexpr int kRoundsWithoutValidation = 100;
constexpr size_t kFewestRowsToHoldOut = 50;
constexpr double kHeldOutShare = 0.2;
constexpr double kMostHeldOutRows = 100'000;

std::vector<FeatureColumn> choose_features(const Table& table, const Options& options,
                                           TargetColumns target) {
  const std::vector<std::string> names = table.names();
  std::vector<bool> unused(names.size());
  std::vector<bool> categorical(names.size());
  for (const size_t column : target.indices()) unused[column] = true;
  for (const std::string& name : get_list(options, "drop"))
    unused[require_name(names, name, "drop")] = true;
  for (const std::string& name : get_list(options, "categorical")) {
    categorical[require_name(names, name, "categorical")] = true;
  }
  std::vector<FeatureColumn> features;
  for (size_t column = 0; column < names.size(); ++column) {
    if (!unused[column]) features.push_back({column, categorical[column]});
  }
  if (features.empty())
    fail("{} has no column to learn from besides the target", describe_table(table));
  return features;
}

// The target and the weight are found by the names that they have in the training table.
std::vector<LabelledRows> label_validation(const Context& context, const std::vector<Table>& valid,
                                           const LabelledRows& training, const Field& target) {
  std::vector<LabelledRows> sets;
  for (const Table& table : valid) {
    TargetColumns columns = find_target_columns(table, {}, target.name);
    if (training.columns.weight) {
      columns.weight =
          find_name(table.names(), column_at(*training.table, *training.columns.weight).name());
    }
    sets.push_back(label_rows(fmt::format("valid_{}", sets.size()), table, columns, target,
                              usable_rows(context, table, columns)));
  }
  return sets;
}

// LightGBM's defaults would leave a very small table with no split at all.
void fill_automatic(Options& options, size_t rows) {
  options.set("n_estimators", kMostRounds);
  if (get_integer(options, "early_stopping_rounds") == 0)
    options.set("early_stopping_rounds", kPatience);
  if (!is_set(options, "min_child_samples")) {
    options.set("min_child_samples",
                std::clamp<int64_t>(static_cast<int64_t>(rows / 20), 1,
                                    get_integer(options, "min_child_samples")));
  }
}

// Whether each row is held out. The first row of every class stays in training.
std::vector<bool> draw_held_out(const Targets& targets, size_t classes, uint64_t seed) {
  const Random random(seed, Purpose::kHoldOut);
  const double share =
      std::min(kHeldOutShare, kMostHeldOutRows / static_cast<double>(targets.rows()));
  std::vector<bool> held(targets.rows());
  std::vector<bool> seen(std::max<size_t>(classes, 1));
  for (size_t row = 0; row < held.size(); ++row) {
    const size_t label = classes > 0 ? static_cast<size_t>(targets.values[row]) : 0;
    held[row] = seen[label] && random.uniform(row) < share;
    seen[label] = true;
  }
  return held;
}

// Finds the number of rounds on held-out rows. Returns nothing if there are too few rows for that.
std::optional<TreeRun> run_trial(const Context& context, const Options& options, const Task& task,
                                 const std::vector<FeatureColumn>& features,
                                 const LabelledRows& all) {
  if (all.rows.size() < kFewestRowsToHoldOut) return std::nullopt;
  const std::vector<bool> held =
      draw_held_out(all.targets, task.target.labels.size(), get_integer(options, "random_state"));
  const auto part = [&](const char* name, bool wanted) {
    return label_rows(name, *all.table, all.columns, task.target,
                      all.rows.filter([&](size_t position) { return held[position] == wanted; }));
  };
  const std::vector<LabelledRows> validation{part("held_out", true)};
  if (validation.front().rows.size() == 0) return std::nullopt;
  note(context, fmt::format("holding out {} to choose the number of rounds (n_estimators sets it)",
                            count_of(validation.front().rows.size(), "row")));
  return run_trees(context, options, task, features, part("training", false), validation);
}

}  // namespace

Fit fit(const Context& context, const Table& table, const Options& given,
        const std::vector<Table>& valid) {
  const bool automatic = !is_set(given, "n_estimators");
  if (!automatic && valid.empty() && get_integer(given, "early_stopping_rounds") > 0) {
    fail_usage(
        "early_stopping_rounds needs a validation set; give one, or leave n_estimators unset to "
        "hold rows out");
  }
  const TargetColumns columns = find_target_columns(table, given);
  const std::vector<FeatureColumn> features = choose_features(table, given, columns);
  RowSet rows = usable_rows(context, table, columns);
  const size_t row_count = rows.size();
  const Task task =
      choose_task(column_at(table, columns.target), rows, get_text(given, "objective"));
  note(context, fmt::format("{}, from {} and {}{}", describe_task(task), count_of(row_count, "row"),
                            count_of(features.size(), "feature"),
                            is_set(given, "objective") ? "" : " (objective overrides)"));
  LabelledRows training = label_rows("training", table, columns, task.target, std::move(rows));
  const std::vector<LabelledRows> validation =
      label_validation(context, valid, training, task.target);

  Options options = given;
  options.set("objective", task.objective);
  if (automatic) fill_automatic(options, row_count);
  std::optional<TreeRun> trial;
  if (automatic && valid.empty()) {
    trial = run_trial(context, options, task, features, training);
    options.set("n_estimators", trial ? trial->loop.kept_steps : kRoundsWithoutValidation);
    options.set("early_stopping_rounds", 0);
  }
  TreeRun run;
  if (trial && trial->loop.stopped_by_caller) {
    run = *trial;
  } else {
    if (trial)
      note(context, fmt::format("chose {}; training on every row",
                                count_of(trial->loop.kept_steps, "round")));
    run = run_trees(context, options, task, features, std::move(training), validation);
  }
  if (automatic) options.set("n_estimators", run.loop.kept_steps);
  run.parts.options = resolved_model_options(options);
  return {make_model(std::move(run.parts)), row_count, run.loop.kept_steps,
          trial ? trial->loop.scores : run.loop.scores};
}

Model train(const Context& context, const Table& table, const Options& options,
            const std::vector<Table>& valid) {
  return fit(context, table, options, valid).model;
}

}  // namespace gradfold
