#include "train/problem.h"

#include <algorithm>
#include <numeric>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/description.h"
#include "dataset/lifetimes.h"
#include "loss/objective.h"
#include "table/label_matcher.h"
#include "table/table_access.h"
#include "train/numeric_target.h"
#include "train/seen_rows.h"

namespace gradfold {
namespace {

constexpr double kHeldOutFraction = 0.2;
constexpr double kMostHeldOutRows = 100'000;

LabelledRows label_rows(const Context& context, std::string name, const Table& table,
                        const TargetColumns& columns, const Task& task, const TargetRange& range,
                        RowSet rows) {
  Targets targets =
      read_targets(table, columns, task.target, rows, range, workers_of(context, table, rows));
  return {std::move(name), &table, columns, std::move(rows), std::move(targets)};
}

// The columns are found by the names that they have in the training table.
LabelledRows label_like(const Context& context, std::string name, const Table& table,
                        const LabelledRows& training, const Task& task, const TargetRange& range) {
  const auto name_of = [&](size_t column) { return column_at(*training.table, column).name(); };
  TargetColumns columns =
      find_target_columns(table, {}, target_names_of(task.target, task.targets));
  columns.keeps_totals = training.columns.keeps_totals;
  columns.holds_bounds = training.columns.holds_bounds;
  const std::vector<std::string> names = table.names();
  const auto require = [&](size_t column) {
    if (const auto found = find_name(names, name_of(column))) return *found;
    fail("{} has no column {}, which the training data has", describe_table(table),
         quote(name_of(column)));
  };
  if (training.columns.weight) columns.weight = find_name(names, name_of(*training.columns.weight));
  if (training.columns.group) {
    columns.group = is_ranking(task.objective) ? require(*training.columns.group)
                                               : find_name(names, name_of(*training.columns.group));
  }
  if (training.columns.position)
    columns.position = find_name(names, name_of(*training.columns.position));
  for (const size_t column : training.columns.offsets) columns.offsets.push_back(require(column));
  return label_rows(context, std::move(name), table, columns, task, range,
                    usable_rows(context, table, columns));
}

std::vector<double> class_factors(const std::vector<std::string>& items, const Targets& targets,
                                  const std::vector<std::string>& labels) {
  std::vector<double> factors(labels.size(), 1);
  if (items == std::vector<std::string>{"balanced"}) {
    std::vector<ExactSum> totals(labels.size() + 1);
    for (size_t row = 0; row < targets.rows(); ++row) {
      totals[static_cast<size_t>(targets.values[row])].add(targets.weight(row));
      totals.back().add(targets.weight(row));
    }
    targets.workers.merge(std::span(totals));
    for (size_t k = 0; k < labels.size(); ++k)
      factors[k] = totals.back().value() / (static_cast<double>(labels.size()) * totals[k].value());
    return factors;
  }
  for (const std::string& item : items) {
    const size_t colon = item.rfind(':');
    const double factor = parse_number(trim(item.substr(colon + 1))).value_or(-1);
    if (colon == std::string::npos || !(factor >= 0 && factor <= 1e9))
      fail_usage(
          "class_weight must be 'balanced', or pairs of a class and a weight from 0 to 1e9 such as "
          "spam:3; got {}",
          quote(item));
    const std::string label = item.substr(0, colon);
    const std::optional<size_t> found = LabelMatcher(labels).find(label);
    if (!found)
      fail_usage("class_weight names the class {}, which is not in the target; {}", quote(label),
                 suggest(label, labels));
    factors[*found] = factor;
  }
  return factors;
}

void weigh_classes(LabelledRows& set, const Task& task, const FitSpec& options) {
  if (!options.loss.class_weight.is_set()) return;
  if (task.target.labels.empty()) fail_usage("class_weight needs a target with classes");
  Targets& targets = set.targets;
  const std::vector<double> factors =
      class_factors(*options.loss.class_weight, targets, task.target.labels);
  targets.weights.resize(targets.rows(), 1);
  std::vector<bool> kept(targets.rows());
  for (size_t row = 0; row < kept.size(); ++row)
    kept[row] = (targets.weights[row] *= factors[static_cast<size_t>(targets.values[row])]) > 0;
  set = set.part(set.name, kept, true);
  if (set.targets.all_rows() == 0) fail_usage("class_weight leaves no rows: every weight is zero");
}

}  // namespace

Problem::Problem(const Context& context, const Table& table, const FitSpec& options,
                 const std::vector<Table>& valid, const Task* known) {
  FitSpec asked = options;
  if (known != nullptr) asked.loss.objective = known->objective;
  auto [columns, chosen, rows, workers] =
      Selection(context, table, asked,
                known != nullptr ? target_names_of(known->target, known->targets) : TextList());
  features = std::move(chosen);
  std::string objective = asked.loss.objective;
  if (objective.empty() && has_queries(table)) objective = "lambdarank";
  // Weights for classes settle what the numbers alone leave open.
  if (objective.empty() && options.loss.class_weight.is_set() && columns.targets.size() == 1 &&
      judge_numbers(count_values(column_at(table, columns.targets.front()), rows, workers)) ==
          NumbersAre::kUnclear)
    objective = "classification";
  // Censored times may come in one column or in two, whichever a known task had.
  const bool is_settled = known != nullptr && !objective_spec(objective).is_survival();
  task = is_settled ? *known : choose_task(table, columns.targets, rows, objective, workers);
  if (columns.targets.size() != std::max<size_t>(task.targets.size(), 1))
    fail_usage("target must name as many columns as the model to start from has targets");
  note(context, fmt::format("{}, from {} and {}{}", describe_task(task),
                            count_of(workers.all_rows(rows.size()), "row"),
                            count_of(features.size(), "feature"),
                            options.loss.objective.is_set() ? "" : " (objective overrides)"));
  asked.loss.objective = task.objective;
  const TargetRange range = target_range(asked.loss);
  training = label_rows(context, "training", table, columns, task, range, std::move(rows));
  if (columns.position && is_ranking(task.objective))
    training.targets.positions = read_positions(table, *columns.position, training.rows, workers);
  if (range.form != TargetRange::Form::kPlain) require_events(training.targets);
  weigh_classes(training, task, options);
  if (options.loss.class_weight.is_set())
    given_weights_ = read_weights(table, columns, training.rows, training.targets.workers);
  for (const Table& other : valid)
    validation.push_back(label_like(context, fmt::format("valid_{}", validation.size()), other,
                                    training, task, range));
  if ((options.trees.n_estimators.is_set() || options.net.epochs.is_set()) &&
      options.training.early_stopping_rounds == 0 && !options.outputs.report.is_set())
    return;
  for (const LabelledRows& set : validation) {
    if (!repeats_training_rows(context, set, training, features)) continue;
    seen_sets.push_back(set.name);
    note(context,
         fmt::format("{} holds training rows, so it has no say in when to stop", set.name));
  }
}

BinSource Problem::bins_for_folds() const {
  BinSource source = training.bin_source();
  if (given_weights_) source.weights = *given_weights_;
  return source;
}

Problem Problem::on_rows(const std::vector<bool>& kept, const FitSpec& options) const {
  Problem rest = *this;
  LabelledRows& set = rest.training = training.part("training", kept, true);
  if (given_weights_) {
    set.targets.weights = *(
        rest.given_weights_ = read_weights(*set.table, set.columns, set.rows, set.targets.workers));
    weigh_classes(set, task, options);
  }
  return rest;
}

std::optional<std::pair<LabelledRows, LabelledRows>> Problem::hold_out(uint64_t seed) const {
  if (training.rows.size() < kFewestRowsToHoldOut) return std::nullopt;
  const Random random(seed, Purpose::kHoldOut);
  std::vector<bool> held(training.rows.size());
  const double fraction =
      std::min(kHeldOutFraction, kMostHeldOutRows / static_cast<double>(held.size()));
  // The first row of every class stays in training.
  std::vector<bool> seen(task.target.labels.size() + 1);
  for (size_t row = 0; row < held.size(); ++row) {
    const size_t label = seen.size() > 1 ? static_cast<size_t>(training.targets.values[row]) : 0;
    held[row] = seen[label] && random.uniform(row) < fraction;
    seen[label] = true;
  }
  if (std::count(held.begin(), held.end(), true) == 0) return std::nullopt;
  return std::pair(training.part("training", held, false), training.part("held_out", held, true));
}

}  // namespace gradfold
