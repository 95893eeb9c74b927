#include "train/auto/net_team.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>

#include "core/exact_sum.h"
#include "core/side_by_side.h"
#include "core/text.h"
#include "loss/metrics.h"
#include "model/net_model.h"
#include "nets/optim/trainer.h"

namespace gradfold {
namespace {

// The fractions of its steps after which a net is scored.
constexpr std::array kLooks{0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0};
// Nets are given up once their loss has been this much above its best for that many looks.
constexpr double kOverfittedLoss = 1.03;
constexpr size_t kOverfittedLooks = 3;
constexpr double kLargestLogit = 50;

GraphSpec small_graph(const SmallNet& recipe, size_t inputs, size_t outputs) {
  GraphSpec graph;
  graph.layers.push_back({"inputs", "input", {}, {{"size", std::to_string(inputs)}}});
  const auto add_dense = [&](std::string name, size_t size) {
    graph.layers.push_back(
        {std::move(name), "dense", {}, {{"size", std::to_string(size)}, {"in_order", "true"}}});
  };
  for (size_t layer = 1; layer <= recipe.depth; ++layer) {
    add_dense("hidden" + std::to_string(layer), recipe.width);
    graph.layers.push_back({"silu" + std::to_string(layer), "silu"});
    if (recipe.dropout > 0) {
      graph.layers.push_back({"dropout" + std::to_string(layer),
                              "dropout",
                              {},
                              {{"rate", format_number(recipe.dropout)}}});
    }
  }
  add_dense("output", outputs);
  return graph;
}

// One net in training.
class SmallNetRun {
 public:
  SmallNetRun(const Context& whole, size_t runs, const NetRows& rows, const SmallNet& recipe,
              const Task& task, uint64_t seed)
      : context_(whole, runs),
        rows_(rows),
        is_regression_(task.target.labels.empty()),
        graph_(small_graph(recipe, rows.inputs.size(),
                           task.objective == "multiclass" ? task.target.labels.size() : 1)),
        order_(rows.training.targets.rows()),
        batch_rows_(std::min(order_.size(), recipe.batch_rows(order_.size()))),
        steps_(count_steps(recipe)),
        trainer_(context_, graph_, options_of(recipe, task, seed)) {
    std::iota(order_.begin(), order_.end(), 0);
    trainer_.randomise();
    if (!is_regression_) return;
    const auto [mean, deviation] = moments_of(rows.training.targets.values);
    reading_.offset = mean;
    reading_.scale = deviation > 0 ? deviation : 1;
  }

  // Trains up to that fraction of the steps, and returns the loss on the watched rows, or 0.
  double advance_to(double progress) {
    while (static_cast<double>(trainer_.steps()) < progress * static_cast<double>(steps_)) step();
    return rows_.watched.inputs.empty() ? 0 : watched_loss();
  }

  // Marks the present weights as those that best() returns.
  void keep() {
    best_.clear();
    for (const Parameter& parameter : trainer_.network().parameters)
      best_.push_back(parameter.get());
  }

  BlendNet best() {
    if (best_.empty()) throw Diverged("the net's loss was never finite");
    rows_.absorb_whitening(best_[0], best_[1]);
    const auto net = std::make_shared<NetModel>(graph_);
    for (size_t index = 0; index < best_.size(); ++index)
      net->network.parameters[index].set(best_[index]);
    net->network.repack();
    net->reading = reading_;
    if (!is_regression_) return {rows_.inputs, net, -kLargestLogit, kLargestLogit};
    const auto [low, high] = std::ranges::minmax(rows_.training.targets.values);
    return {rows_.inputs, net, low, high};
  }

 private:
  size_t count_steps(const SmallNet& recipe) const {
    size_t weights = 0;
    for (const Parameter& parameter : Blueprint(graph_).parameters) weights += parameter.size();
    return ceil_div(recipe.samples(order_.size(), weights), batch_rows_);
  }

  FitSpec options_of(const SmallNet& recipe, const Task& task, uint64_t seed) const {
    FitSpec options;
    options.loss.objective = task.objective;
    options.training.random_state = seed;
    options.training.learning_rate = recipe.rate;
    options.net.beta2 = 0.98;
    options.net.schedule = Schedule::kLinear;
    options.net.decay = 0;
    options.net.epochs = 1;
    options.net.warmup_steps = static_cast<int64_t>(steps_ / 20);
    options.net.weight_decay = recipe.decay * static_cast<double>(batch_rows_) /
                               (static_cast<double>(order_.size()) * recipe.rate);
    return options;
  }

  void step() {
    const size_t width = rows_.inputs.size();
    const Targets& all = rows_.training.targets;
    inputs_.resize(batch_rows_ * width);
    targets_.resize(batch_rows_);
    weights_.resize(batch_rows_);
    for (size_t place = 0; place < batch_rows_; ++place, ++taken_) {
      if (taken_ % order_.size() == 0) {
        shuffle(std::span(order_),
                Random(trainer_.options().training.random_state, Purpose::kSampleOrder, taken_));
      }
      const size_t row = order_[taken_ % order_.size()];
      std::copy_n(&rows_.training.inputs[row * width], width, &inputs_[place * width]);
      targets_[place] = static_cast<float>((all.values[row] - reading_.offset) / reading_.scale);
      weights_[place] = static_cast<float>(all.weight(row) / mean_weight_);
    }
    trainer_.step({batch_rows_, {{inputs_.data()}}, targets_.data(), weights_.data()},
                  static_cast<double>(trainer_.steps()) / static_cast<double>(steps_),
                  static_cast<double>(batch_rows_));
  }

  double watched_loss() {
    const Targets& targets = rows_.watched.targets;
    const size_t scores = trainer_.layout().outputs();
    std::vector<float> outputs(targets.rows() * scores);
    trainer_.predict({targets.rows(), {{rows_.watched.inputs.data()}}}, outputs.data());
    std::vector<double> raw(outputs.size());
    for (size_t i = 0; i < raw.size(); ++i)
      raw[i % scores * targets.rows() + i / scores] = reading_.score(outputs[i]);
    return measure(context_, "", {is_regression_ ? "rmse" : "logloss"}, targets,
                   trainer_.loss().link(scores), raw)
        .front()
        .value;
  }

  Share context_;
  const NetRows& rows_;
  bool is_regression_;
  GraphSpec graph_;
  std::vector<uint32_t> order_;
  size_t batch_rows_;
  size_t steps_;
  Trainer trainer_;
  NetReading reading_;
  double mean_weight_ = rows_.training.targets.mean_weight();
  size_t taken_ = 0;
  std::vector<float> inputs_, targets_, weights_;  // of a batch
  std::vector<std::vector<float>> best_;           // by parameter
};

}  // namespace

bool can_blend_nets(const TreeJob& job, const FitSpec& options) {
  const Problem& problem = job.problem;
  const std::string& objective = problem.task.objective;
  const LossSpec& loss = options.loss;
  const TreeSpec& trees = options.trees;
  const bool learns_loss =
      (objective == "regression" || objective == "binary" || objective == "multiclass") &&
      problem.task.targets.empty() && problem.training.columns.offsets.empty() &&
      !job.custom.loss && !loss.sigmoid.is_set() && !loss.reg_sqrt.value_or(false) &&
      loss.scale_pos_weight == 1;
  const bool limits_model = trees.monotone_constraints.is_set() ||
                            trees.interaction_constraints.is_set() ||
                            trees.feature_contri.is_set() || trees.max_depth > 0 ||
                            trees.num_leaves.is_set() || trees.boosting_type != Boosting::kGbdt;
  return learns_loss && !limits_model && job.start == nullptr && !job.schema.trains_as_version_1();
}

NetTeams::NetTeams(const Context& context, const TreeJob& job, std::vector<Fold> folds,
                   const std::vector<std::vector<double>>& gains, uint64_t seed)
    : context_(context), job_(job), folds_(std::move(folds)), seed_(seed), rows_(folds_.size()) {
  for_each_feature(
      context, job.problem.training.targets.workers, folds_.size(), [&](Range some, size_t) {
        for (size_t fold = some.begin; fold < some.end; ++fold)
          rows_[fold] =
              std::make_unique<const NetRows>(job, folds_[fold], gains[fold], seed + fold);
      });
}

std::optional<NetTeam> NetTeams::train(const SmallNet& recipe, double progress) const try {
  if (std::ranges::any_of(rows_, [](const auto& rows) { return rows->inputs.empty(); }))
    return std::nullopt;
  std::deque<SmallNetRun> runs;
  const Random seeds(seed_, Purpose::kWeights, recipe.width * recipe.depth);
  for (const auto& rows : rows_)
    runs.emplace_back(context_, rows_.size(), *rows, recipe, job_.problem.task,
                      seeds.bits(runs.size()));
  // The nets stop together, since a stop chosen for each small fold would flatter its score.
  NetTeam team;
  double best_loss = HUGE_VAL;
  std::vector<double> losses(runs.size());
  for (size_t look = 0, worse = 0; look < kLooks.size() && worse < kOverfittedLooks; ++look) {
    job_.save_if_due();  // the trees of the trials; a resumed fit trains its nets again
    const double next = std::min(kLooks[look], progress);
    for_each_task(context_, runs.size(),
                  [&](size_t run, size_t) { losses[run] = runs[run].advance_to(next); });
    const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
    worse = loss > kOverfittedLoss * best_loss ? worse + 1 : 0;
    if (!(loss <= best_loss)) continue;
    best_loss = loss;
    team.progress = next;
    for (SmallNetRun& run : runs) run.keep();
  }

  const auto count = static_cast<double>(runs.size());
  const LabelledRows& all = job_.problem.training;
  std::vector<std::vector<double>> by_fold;
  for (SmallNetRun& run : runs) {
    const size_t fold = team.nets.size();
    BlendNet& net = team.nets.emplace_back(run.best());
    const std::vector<bool>& marks = folds_[fold].held;
    const RowSet held = all.rows.filter([&](size_t row) { return !marks.empty() && marks[row]; });
    by_fold.emplace_back(held.size() * net.net->network.outputs());
    add_net_scores(context_, {&net, 1}, rows_[fold]->readers, held, by_fold.back().data());
    net.share = 1 / count;
  }
  team.raw = pool_held_out(folds_, by_fold, team.nets.front().net->network.outputs());
  return team;
} catch (const Diverged&) {
  return std::nullopt;
}

}  // namespace gradfold
