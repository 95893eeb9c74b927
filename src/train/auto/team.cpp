#include "train/auto/team.h"

#include <cmath>
#include <deque>

#include "device/plugins.h"

namespace gradfold {
namespace {

// Below this many values, a thread does better on a forest of its own than on part of a tree.
constexpr size_t kMostValuesSideBySide = size_t{1} << 22;

// Leaves out the members for which a metric is undefined.
std::vector<Score> mean_of(const std::vector<std::vector<Score>>& members) {
  std::vector<Score> means = members.front();
  for (size_t index = 0; index < means.size(); ++index) {
    double sum = 0;
    double count = 0;
    for (const std::vector<Score>& scores : members) {
      if (index >= scores.size() || std::isnan(scores[index].value)) continue;
      sum += scores[index].value;
      ++count;
    }
    means[index].value = sum / count;
  }
  return means;
}

std::vector<double> pooled(const std::vector<std::vector<bool>>& held_out,
                           const std::vector<std::vector<double>>& by_member, size_t scores) {
  std::vector<double> raw;
  std::vector<size_t> next(held_out.size());
  for (size_t score = 0; score < scores; ++score) {
    for (size_t row = 0; row < held_out[0].size(); ++row) {
      for (size_t member = 0; member < held_out.size(); ++member) {
        if (held_out[member][row]) raw.push_back(by_member[member][next[member]++]);
      }
    }
  }
  return raw;
}

}  // namespace

void add_scaled(Forest& sum, Forest part, double fraction) {
  sum.base.resize(part.base.size());
  for (size_t output = 0; output < part.base.size(); ++output)
    sum.base[output] += fraction * part.base[output];
  for (Tree& tree : part.trees) {
    scale_leaves(tree, fraction);
    sum.trees.push_back(std::move(tree));
  }
}

void add_scaled(std::vector<double>& sum, std::span<const double> part, double fraction) {
  sum.resize(part.size());
  for (size_t i = 0; i < part.size(); ++i) sum[i] += fraction * part[i];
}

Team train_team(const Context& context, const TreeJob& job, const FitSpec& options,
                const std::vector<std::vector<bool>>& held_out) {
  const LabelledRows& all = job.problem.training;
  const size_t count = held_out.size();
  const bool validated = all.targets.workers.any(!held_out.front().empty());
  const bool side_by_side = count > 1 && all.targets.workers.is_alone() && !job.custom.loss &&
                            !job.custom.metrics && device_of(context) == nullptr &&
                            all.rows.size() * job.schema.features.size() <= kMostValuesSideBySide;
  std::deque<Context> own_contexts;
  while (side_by_side && own_contexts.size() < count) own_contexts.emplace_back(1);
  const auto for_each_member = [&](const std::function<void(size_t)>& task) {
    if (side_by_side)
      return for_each_task(context, count, [&](size_t member, size_t) { task(member); });
    for (size_t member = 0; member < count; ++member) task(member);
  };

  std::vector<std::string> metrics = job.metrics(options);
  if (!options.loss.metric.is_set()) metrics.resize(1);
  const Random seeds(options.training.random_state, Purpose::kHoldOut, validated ? 1 : 2);
  std::vector<std::optional<TreeRun>> runs(count);
  std::vector<std::vector<Tree>*> journals(count);
  for (std::vector<Tree>*& journal : journals) journal = job.next_run();
  // Format version 1 chose edges from each forest's own rows, and its checkpoints hold such trees.
  std::optional<RunSetup> common;
  if (job.schema.float_edges) common = job.set_up(context, options, count, job.bins);
  for_each_member([&](size_t member) {
    const Context& own_context = side_by_side ? own_contexts[member] : context;
    LabelledRows training = validated ? all.part("training", held_out[member], false) : all;
    BinStore own_bins(training.bin_source());
    RunSetup setup = common ? *common : job.set_up(own_context, options, count, own_bins);
    setup.options.training.random_state = seeds.bits(member) >> 12;
    runs[member].emplace(own_context, job, setup, std::move(training),
                         validated ? std::vector{all.part("held_out", held_out[member], true)}
                                   : job.problem.validation,
                         metrics, journals[member]);
  });
  std::vector<std::vector<double>> kept(count);
  LoopPlan plan = loop_plan(options, validated);
  plan.keep = [&] {
    for (size_t member = 0; member < count; ++member) {
      runs[member]->keep();
      if (validated)
        kept[member].assign(runs[member]->raw_scores(0).begin(), runs[member]->raw_scores(0).end());
    }
  };
  std::vector<std::vector<Score>> scores(count);
  const auto average = [&] {
    Forest forest;
    for (const std::optional<TreeRun>& run : runs)
      add_scaled(forest, run->forest(), 1 / static_cast<double>(count));
    return forest;
  };
  const LoopResult loop = job.loop(context, options, plan, average, [&] {
    for_each_member([&](size_t member) { scores[member] = runs[member]->step(); });
    return mean_of(scores);
  });
  Team team{{average(), options, loop}, pooled(held_out, kept, job.objective(options).scores())};
  team.validation_raw.resize(validated ? 0 : job.problem.validation.size());
  for (size_t set = 0; set < team.validation_raw.size(); ++set) {
    for (const std::optional<TreeRun>& run : runs)
      add_scaled(team.validation_raw[set], run->raw_scores(set), 1 / static_cast<double>(count));
  }
  return team;
}

}  // namespace gradfold
