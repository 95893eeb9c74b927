// The training loop of every model family: progress, validation and early stopping.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gradfold/context.h"

namespace gradfold {

using History = std::vector<std::vector<Score>>;  // the scores after each step

struct LoopPlan {
  int steps = 0;
  int patience = 0;  // steps without a better deciding score before stopping; 0 never stops
  std::function<void()> keep = nullptr;  // called when a step is the best so far
  // The first score that is of none of these sets decides. If there is none, the loop never stops.
  std::vector<std::string> ignored_sets = {};
};

struct LoopResult {
  int kept_steps = 0;         // with patience, up to the best step; otherwise all that ran
  std::vector<Score> scores;  // after the last step kept
  bool stopped_by_caller = false;
  History history = {};  // empty if there are no scores
};

inline bool is_better(const Score& score, const Score& other) {
  return score.higher_is_better ? score.value > other.value : score.value < other.value;
}

// Follows a run's scores, step by step, and says when it should end.
class Referee {
 public:
  explicit Referee(LoopPlan plan) : plan_(std::move(plan)) {}

  void record(const std::vector<Score>& scores);
  int steps() const { return steps_; }
  bool is_over() const;

  LoopResult result;

 private:
  LoopPlan plan_;
  int steps_ = 0;
};

// `step` trains one step and returns the validation scores after it.
LoopResult run_loop(const Context& context, const LoopPlan& plan,
                    const std::function<std::vector<Score>()>& step);

}  // namespace gradfold
