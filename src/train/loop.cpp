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

LoopResult run_loop(const Context& context, const LoopPlan& plan,
                    const std::function<std::vector<Score>()>& step) {
  const Stopwatch stopwatch;
  LoopResult result;
  for (int done = 1; done <= plan.steps; ++done) {
    throw_if_cancelled(context);
    Progress progress{.step = done, .steps = plan.steps, .scores = step()};
    progress.seconds = stopwatch.seconds();
    if (!progress.scores.empty()) result.history.push_back(progress.scores);
    const Score* deciding = deciding_score(plan, progress.scores);
    if (deciding == nullptr || improves(*deciding, deciding_score(plan, result.scores))) {
      result.kept_steps = done;
      result.scores = progress.scores;
      if (plan.keep) plan.keep();
    }
    result.stopped_by_caller = context.on_progress && !context.on_progress(progress);
    if (result.stopped_by_caller) break;
    if (plan.patience > 0 && done - result.kept_steps >= plan.patience) break;
  }
  return result;
}

}  // namespace gradfold
