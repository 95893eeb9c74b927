#include "train/trees/stepper.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "table/table_access.h"
#include "train/trees/tree_schema.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

Problem problem_of_codes(const Context& context, const Table& table, const FitSpec& options,
                         size_t classes) {
  const TextList names = split(*options.columns.target, ',');
  Task task{options.loss.objective, {names.front()}, names.size() > 1 ? names : TextList()};
  for (size_t code = 0; code < classes; ++code) task.target.labels.push_back(std::to_string(code));
  return {context, table, options, {}, &task};
}

void require_trees_alone(const ModelParts& model) {
  if (!model.blend_nets.empty())
    fail_usage(
        "this model blends its trees with nets, so it has no rounds of its own to take; "
        "train it with effort fast");
}

// A file cannot say how a feature without splits was read, so for those `features` decide.
void adopt_unsplit_features(ModelParts& start, const std::vector<Field>& features) {
  std::vector<Field>& own = start.schema.features;
  if (own.size() != features.size()) {
    fail_usage("the model to start from has {}, and the data has {}",
               count_of(own.size(), "feature"), features.size());
  }
  const std::vector<uint32_t> used = UsedFeatures(start.forest, own.size()).features;
  for (uint32_t feature = 0; feature < own.size(); ++feature) {
    own[feature].name = features[feature].name;
    if (!std::ranges::binary_search(used, feature)) {
      own[feature] = features[feature];
    } else if (own[feature].type != features[feature].type) {
      fail_usage("feature {} is a {} in the model to start from, and a {} in the data", feature,
                 field_type_name(own[feature].type), field_type_name(features[feature].type));
    }
  }
}

}  // namespace

Stepper::Stepper(const Context& context, const Table& table, const Schema& features,
                 const FitRequest& request, size_t classes, const std::vector<WatchedRows>& watched)
    : context_(context),
      options_(request.options),
      problem_(problem_of_codes(context, table, options_, classes)),
      bins_({&table, problem_.training.columns.indices(), RowSet(table.rows())}, request.bins),
      job_{problem_, request.custom, bins_, nullptr, features} {
  check_family(options_, kTrees);
  check_tree_options(options_, request.start.has_value());
  if (request.start) {
    ModelParts parts = static_cast<const ModelParts&>(state_of(*request.start));
    require_trees_alone(parts);
    adopt_unsplit_features(parts, features.features);
    admit_new_labels(problem_, parts);
    job_.start = &start_.emplace(std::move(parts));
    job_.schema = start_->schema;
  }
  job_.has_own_defaults = false;
  job_.schema.target = problem_.task.target;
  job_.schema.targets = problem_.task.targets;
  for (const WatchedRows& set : watched) {
    problem_.validation.push_back(
        {"",
         set.table,
         set.table == &table ? problem_.training.columns : TargetColumns(),
         set.rows,
         {.values = std::vector<double>(set.rows.size()), .weights = {}, .offsets = set.offsets}});
  }
  const RunSetup setup = job_.set_up(context, options_, 1, bins_);
  run_.emplace(context, job_, setup, problem_.training, problem_.validation, TextList(), nullptr);
}

bool Stepper::step() {
  throw_if_cancelled(context_);
  const bool splits =
      std::ranges::any_of(run_->grow(), [](const Tree& tree) { return !tree.nodes.empty(); });
  const TreeSettings settings(options_);
  if (splits || (rounds_ == 0 && !start_) || settings.is_dart() || settings.is_random_forest()) {
    ++rounds_;
    return true;
  }
  run_->booster().drop_last_round();
  return false;
}

void Stepper::change(const FitSpec& options) {
  check_tree_options(options, start_.has_value());
  run_->change(options);
  options_ = options;
}

void Stepper::gradients(GradientArrays arrays) const {
  const Targets& targets = run_->training().targets;
  if (run_->objective().has_unit_hessian(targets)) {
    std::fill_n(arrays.hessians, scores() * targets.rows(), 1.0F);
    arrays.hessians = nullptr;
  }
  run_->objective().gradients(context_, targets, arrays);
}

Model Stepper::model() {
  run_->keep();
  Forest forest = run_->forest();
  if (start_)
    forest.trees.insert(forest.trees.begin(), start_->forest.trees.begin(),
                        start_->forest.trees.end());
  const bool averages = options_.trees.boosting_type == Boosting::kRandomForest;
  for (size_t index = 0; index < forest.trees.size() && (averages || index < scores()); ++index) {
    Tree& tree = forest.trees[index];
    if (averages) scale_leaves(tree, static_cast<double>(rounds_));
    shift_leaves(tree, forest.base[tree.output]);
  }
  std::ranges::fill(forest.base, 0);
  Schema schema = job_.schema;
  // An export then keeps the categories' numbers, however large they are.
  for (Field& feature : schema.features) {
    if (!feature.is_categorical()) continue;
    feature.foreign.library = Library::kLightgbm;
    feature.foreign.labels_are_codes = true;
  }
  forget_unused_labels(schema, forest);
  return make_model(
      {std::move(schema), stored_options(options_, kTrees), link(), std::move(forest)});
}

Model pick_rounds(const ModelParts& model, const std::vector<size_t>& rounds, double factor) {
  require_trees_alone(model);
  ModelParts picked{model.schema, model.options, model.link, {model.forest.base, {}}};
  picked.foreign_objective = model.foreign_objective;
  const size_t scores = model.scores();
  for (const size_t round : rounds) {
    if (round >= model.forest.trees.size() / scores) fail_usage("the model has no round {}", round);
    for (size_t index = round * scores; index < (round + 1) * scores; ++index)
      scale_leaves(picked.forest.trees.emplace_back(model.forest.trees[index]), factor);
  }
  return make_model(std::move(picked));
}

}  // namespace gradfold
