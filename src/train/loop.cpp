#include "train/loop.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/stopwatch.h"

namespace gradfold {
namespace {

const Score* deciding_score(const LoopPlan& plan, const std::vector<Score>& scores) {
  const auto found = std::ranges::find_if(scores, [&](const Score& score) {
    return std::ranges::find(plan.ignored_sets, score.set) == plan.ignored_sets.end();
  });
  return plan.patience > 0 && found != scores.end() ? &*found : nullptr;
}

bool improves(const Score& score, const Score* best) {
  if (std::isnan(score.value)) {
    fail("{} is undefined on the set {}, as when it holds one class; stop on another metric",
         score.metric, score.set);
  }
  return best == nullptr || is_better(score, *best);
}

}  // namespace

void Referee::record(const std::vector<Score>& scores) {
  ++steps_;
  if (!scores.empty()) result.history.push_back(scores);
  const Score* deciding = deciding_score(plan_, scores);
  if (deciding != nullptr && !improves(*deciding, deciding_score(plan_, result.scores))) return;
  result.kept_steps = steps_;
  result.scores = scores;
  if (plan_.keep) plan_.keep();
}

bool Referee::is_over() const {
  return steps_ >= plan_.steps || result.stopped_by_caller ||
         (plan_.patience > 0 && steps_ - result.kept_steps >= plan_.patience);
}

LoopResult run_loop(const Context& context, const LoopPlan& plan,
                    const std::function<std::vector<Score>()>& step) {
  const Stopwatch stopwatch;
  Referee referee(plan);
  while (!referee.is_over()) {
    throw_if_cancelled(context);
    Progress progress{.step = referee.steps() + 1, .steps = plan.steps, .scores = step()};
    progress.seconds = stopwatch.seconds();
    referee.record(progress.scores);
    referee.result.stopped_by_caller = context.on_progress && !context.on_progress(progress);
  }
  return std::move(referee.result);
}

}  // namespace gradfold
