#include "train/auto/team.h"

#include <cmath>
#include <utility>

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

bool grows_side_by_side(const Context& context, const TreeJob& job, size_t members) {
  const LabelledRows& all = job.problem.training;
  return members > 1 && all.targets.workers.is_alone() && !job.custom.loss && !job.custom.metrics &&
         device_of(context) == nullptr &&
         all.rows.size() * job.schema.features.size() <= kMostValuesSideBySide;
}

}  // namespace

// A team in training.
class TeamRun {
 public:
  // What is passed must outlive it. `common` is empty if each member bins its own rows.
  TeamRun(const Context& context, const TreeJob& job, const FitSpec& options,
          const std::vector<Fold>& folds, const std::optional<RunSetup>& common);

  void step();
  const History& history() const { return history_; }  // with an entry for every step
  bool is_over() const { return referee_.is_over(); }
  LoopPlan plan() const { return loop_plan(options_, validated_); }
  Forest average() const;
  Team result(LoopResult loop) const;

 private:
  struct Member {
    std::optional<Share> share;
    std::optional<TreeRun> run;
  };

  size_t members() const { return folds_.size(); }
  void for_each_member(const std::function<void(size_t)>& task) const;
  void keep();

  const Context& context_;
  const TreeJob& job_;
  const FitSpec& options_;
  const std::vector<Fold>& folds_;
  bool validated_;
  bool side_by_side_;
  std::vector<Member> members_;
  std::vector<std::vector<double>> kept_;  // by member: its held-out rows' best raw scores
  History history_;
  Referee referee_{{plan().steps, plan().patience, [this] { keep(); }}};
};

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

TeamRun::TeamRun(const Context& context, const TreeJob& job, const FitSpec& options,
                 const std::vector<Fold>& folds, const std::optional<RunSetup>& common)
    : context_(context),
      job_(job),
      options_(options),
      folds_(folds),
      validated_(job.problem.training.targets.workers.any(!folds.front().held.empty())),
      side_by_side_(grows_side_by_side(context, job, members())),
      members_(members()),
      kept_(members()) {
  const LabelledRows& all = job.problem.training;
  std::vector<std::string> metrics = job.metrics(options);
  if (!options.loss.metric.is_set()) metrics.resize(1);
  const Random seeds(options.training.random_state, Purpose::kHoldOut, validated_ ? 1 : 2);
  std::vector<std::vector<Tree>*> journals(members());
  for (std::vector<Tree>*& journal : journals) journal = job.next_run();
  for_each_member([&](size_t index) {
    Member& member = members_[index];
    const Context& own_context = side_by_side_ ? member.share.emplace(context, members()) : context;
    LabelledRows training = validated_ ? all.part("training", folds[index].trains, true) : all;
    BinStore own_bins(training.bin_source());
    RunSetup setup = common ? *common : job.set_up(own_context, options, members(), own_bins);
    setup.options.training.random_state = seeds.bits(index) >> 12;
    member.run.emplace(own_context, job, setup, std::move(training),
                       validated_ ? std::vector{all.part("held_out", folds[index].held, true)}
                                  : job.problem.validation,
                       metrics, journals[index]);
  });
}

void TeamRun::for_each_member(const std::function<void(size_t)>& task) const {
  if (side_by_side_)
    return for_each_task(context_, members(), [&](size_t member, size_t) { task(member); });
  for (size_t member = 0; member < members(); ++member) task(member);
}

void TeamRun::step() {
  std::vector<std::vector<Score>> scores(members());
  for_each_member([&](size_t member) { scores[member] = members_[member].run->step(); });
  referee_.record(history_.emplace_back(mean_of(scores)));
}

void TeamRun::keep() {
  for (size_t index = 0; index < members(); ++index) {
    TreeRun& run = *members_[index].run;
    run.keep();
    if (validated_) kept_[index].assign(run.raw_scores(0).begin(), run.raw_scores(0).end());
  }
}

Forest TeamRun::average() const {
  Forest forest;
  for (const Member& member : members_)
    add_scaled(forest, member.run->forest(), 1 / static_cast<double>(members()));
  return forest;
}

Team TeamRun::result(LoopResult loop) const {
  Team team{{{}, options_, std::move(loop)},
            pool_held_out(folds_, kept_, job_.objective(options_).scores())};
  for (const Member& member : members_) {
    Forest forest = member.run->forest();
    std::vector<double>& gains =
        team.gains.emplace_back(job_.schema.features.size() + job_.schema.derived.size());
    for (const Tree& tree : forest.trees) {
      for (const Node& node : tree.nodes) gains[node.feature] += node.gain;
    }
    add_scaled(team.forest, std::move(forest), 1 / static_cast<double>(members()));
  }
  team.validation_raw.resize(validated_ ? 0 : job_.problem.validation.size());
  for (size_t set = 0; set < team.validation_raw.size(); ++set) {
    for (const Member& member : members_)
      add_scaled(team.validation_raw[set], member.run->raw_scores(set),
                 1 / static_cast<double>(members()));
  }
  return team;
}

Teams::Teams(const Context& context, const TreeJob& job, std::vector<FitSpec> options,
             std::vector<Fold> folds)
    : context_(context),
      job_(job),
      options_(std::move(options)),
      folds_(std::move(folds)),
      runs_(options_.size()) {
  // A checkpoint holds the runs in their order, so none may be ahead.
  if (runs_.size() > 1 && job.journal == nullptr &&
      grows_side_by_side(context, job, folds_.size()) &&
      std::cmp_less_equal(2 * folds_.size(), context.threads()))
    half_.emplace(context, 2);
}

Teams::~Teams() = default;

std::unique_ptr<TeamRun> Teams::set_up(size_t team) const {
  // Format version 1 chose edges from each forest's own rows, and its checkpoints hold such trees.
  std::optional<RunSetup> common;
  if (!job_.schema.trains_as_version_1())
    common = job_.set_up(context_, options_[team], folds_.size(), job_.bins);
  return std::make_unique<TeamRun>(half_ ? *half_ : context_, job_, options_[team], folds_, common);
}

Team Teams::train_next_unreported() {
  const std::unique_ptr<TeamRun> run = set_up(next_++);
  while (!run->is_over()) {
    throw_if_cancelled(context_);
    run->step();
  }
  return run->result({});
}

Team Teams::train_next() {
  const size_t team = next_++;
  std::unique_ptr<TeamRun> run = runs_[team] ? std::move(runs_[team]) : set_up(team);
  size_t reported = 0;
  LoopResult loop;
  const auto train = [&] {
    loop = job_.loop(
        context_, options_[team], run->plan(), [&] { return run->average(); },
        [&] {
          if (reported == run->history().size()) run->step();
          return run->history()[reported++];
        });
  };
  if (half_ && next_ < runs_.size()) {
    std::unique_ptr<TeamRun>& ahead = runs_[next_] = set_up(next_);
    run_with_aside(context_, train, [&](const std::atomic<bool>& is_wanted) {
      try {
        while (is_wanted && !ahead->is_over()) ahead->step();
      } catch (...) {
        ahead.reset();  // it fails again in its turn
      }
    });
  } else {
    train();
  }
  // The caller stopped a team that had run further ahead, so it is trained again up to that step.
  if (reported < run->history().size()) {
    run = set_up(team);
    while (run->history().size() < reported) run->step();
  }
  return run->result(std::move(loop));
}

}  // namespace gradfold
