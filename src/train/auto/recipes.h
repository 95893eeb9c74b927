#pragma once

#include <string>
#include <vector>

#include "loss/objective.h"
#include "options/fit_spec.h"

namespace gradfold {

// What an automatic fit tries, from the size of the table and the kind of loss alone. Every set of
// options that it returns is `given` with the rest filled in.
class Plan {
 public:
  // `vector_leaves` says whether it may choose them, where that option is unset.
  Plan(const FitSpec& given, const Targets& targets, const Objective& objective,
       bool vector_leaves);

  std::vector<FitSpec> trials;  // quick runs on the folds
  size_t folds = 0;
  size_t folds_used = 0;
  size_t final_forests = 0;

  // The options for training on every row, after a trial that did best at `rounds`.
  FitSpec final_run(FitSpec trial, int rounds) const;
  FitSpec for_validation_set() const;
  FitSpec without_validation() const;

  // What was chosen, as "learning_rate 0.1, ...".
  std::string describe(FitSpec options) const;

 private:
  FitSpec given_;
  FitSpec sharp_;       // the sharp trial's options, without its rate and rounds
  double slowing_ = 1;  // the final run divides the trial's rate by this
};

}  // namespace gradfold
