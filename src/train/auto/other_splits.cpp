#include "train/auto/other_splits.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "dataset/derivation.h"
#include "loss/metrics.h"
#include "train/auto/blend.h"

namespace gradfold {
namespace {

constexpr size_t kOtherSplitParts = 5;  // of which one is held out
constexpr size_t kFewestKeys = 33;
constexpr size_t kFewestComparedRows = 25;
constexpr double kWideGap = 0.1;  // of the loss, besides what chance allows

struct OtherSplit {
  size_t feature;
  Fold fold;
  const char* option;
  const char* set;
  const char* held;  // what the held-out rows are
};

std::vector<double> training_values(const TreeJob& job, size_t feature) {
  const LabelledRows& all = job.problem.training;
  std::vector<double> values(all.rows.size());
  feature_readers(*all.table, job.schema, all.columns.indices())[feature].read(all.rows, 0, values);
  return values;
}

Targets targets_to_change(const TreeJob& job) {
  Targets targets = job.problem.training.targets;
  targets.kept_whole.reset();
  return targets;
}

std::optional<OtherSplit> split_by_date(const TreeJob& job) {
  const std::vector<Field>& fields = job.schema.features;
  auto date = std::ranges::find(fields, FieldType::kTimestamp, &Field::type);
  if (date == fields.end()) {
    date = std::ranges::find_if(fields, [](const Field& field) {
      const std::string name = lower_case(field.name);
      return field.type == FieldType::kNumber &&
             (name == "date" || name == "timestamp" || name == "year");
    });
  }
  if (date == fields.end()) return std::nullopt;
  const size_t feature = date - fields.begin();
  Targets targets = targets_to_change(job);
  targets.times = training_values(job, feature);
  std::ranges::replace_if(
      targets.times, [](double time) { return !std::isfinite(time); }, -HUGE_VAL);
  const std::vector<Fold> folds = make_folds(targets, 0, kOtherSplitParts - 1, 0);
  if (folds.empty()) return std::nullopt;
  return OtherSplit{feature, folds.back(), "time", "held_out_by_time", "later values of"};
}

// The key is the first feature that is named like one and repeats, or else the category with the
// most labels.
std::optional<OtherSplit> split_by_key(const TreeJob& job, uint64_t seed) {
  const std::vector<Field>& fields = job.schema.features;
  std::vector<size_t> candidates;
  size_t widest = 0;
  for (size_t feature = 0; feature < fields.size(); ++feature) {
    const Field& field = fields[feature];
    const bool can_be_key = field.type == FieldType::kNumber || !field.labels.empty();
    if (can_be_key && is_identifier_name(field.name)) candidates.push_back(feature);
    if (code_count(field) > code_count(fields[widest])) widest = feature;
  }
  if (code_count(fields[widest]) >= kFewestKeys) candidates.push_back(widest);

  for (const size_t feature : candidates) {
    Targets targets = targets_to_change(job);
    std::vector<double> keys = training_values(job, feature);
    const auto is_fraction = [](double key) { return std::fabs(key - std::round(key)) > 0; };
    if (targets.workers.any(std::ranges::any_of(keys, is_fraction))) continue;
    // A row with no key is a group of its own.
    targets.workers.for_each_part({0, keys.size()}, [&](Range run, size_t shift) {
      for (size_t row = run.begin; row < run.end; ++row) {
        if (std::isnan(keys[row])) keys[row] = static_cast<double>(row + shift) + 0.5;
      }
    });
    targets.set_groups(std::move(keys));
    const size_t groups = targets.whole().groups.count();
    if (groups < kFewestKeys || 4 * groups > 3 * targets.all_rows()) continue;
    return OtherSplit{feature, make_folds(targets, 0, kOtherSplitParts, seed).front(), "groups",
                      "held_out_by_group", "new values of"};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Score> score_other_splits(const Context& context, const TreeJob& job, const Team& trial,
                                      const std::vector<Fold>& folds) {
  const LabelledRows& all = job.problem.training;
  FitSpec options = trial.options;
  options.trees.n_estimators = trial.loop.kept_steps;
  options.training.early_stopping_rounds = 0;
  const Objective objective = job.objective(options);
  const std::string metric = job.metrics(options).front();
  const std::vector<bool> held_at_random = ever_held(folds);

  std::vector<Score> scores;
  for (const auto& split : {split_by_date(job), split_by_key(job, options.training.random_state)}) {
    if (!split) continue;
    std::vector<bool> both = split->fold.held;
    for (size_t row = 0; row < both.size(); ++row) both[row] = both[row] && held_at_random[row];
    const size_t compared = all.targets.workers.sum(std::ranges::count(both, true));
    if (compared < kFewestComparedRows) continue;
    // The score of the `wanted` rows, from the raw scores of those that were `held`.
    const auto score = [&](const std::vector<double>& raw, const std::vector<bool>& held,
                           const std::vector<bool>& wanted) {
      std::vector<double> kept;
      for (auto next = raw.begin(); next != raw.end();) {
        for (size_t row = 0; row < held.size(); next += held[row++] ? 1 : 0) {
          if (wanted[row]) kept.push_back(*next);
        }
      }
      return measure(context, split->set, {metric}, all.part("", wanted, true).targets,
                     objective.link(), kept, options.loss)
          .front();
    };

    const std::vector<bool>& held = split->fold.held;
    const Team other = Teams(context, job, {options}, {split->fold}).train_next_unreported();
    const double gain =
        gain_between(score(trial.raw, held_at_random, both), score(other.raw, held, both));
    if (!(-gain > kWideGap + 1 / std::sqrt(static_cast<double>(compared)))) continue;
    scores.push_back(score(other.raw, held, held));
    note(context,
         fmt::format("random folds may flatter this table: a trial's {} is {:.4g} on them, and "
                     "{:.4g} on {} {}. If new rows will be like those, pass that column as {}",
                     metric, score(trial.raw, held_at_random, held_at_random).value,
                     scores.back().value, split->held,
                     quote(job.schema.features[split->feature].name), split->option));
  }
  return scores;
}

}  // namespace gradfold
