#pragma once

#include <string>
#include <vector>

#include "gradfold/options.h"
#include "loss/objective.h"

namespace gradfold {

// What an automatic fit tries, from the size of the table and the kind of loss alone. Every set of
// options that it returns is `given` with the rest filled in.
class Plan {
 public:
  Plan(const Options& given, const Targets& targets, const Objective& objective);

  std::vector<Options> trials;  // quick runs on the folds
  size_t folds = 0;
  size_t folds_used = 0;
  size_t final_forests = 0;

  // On every row, after a trial that did best at `rounds`.
  Options final_run(Options trial, int rounds) const;
  Options for_validation_set() const;
  Options without_validation() const;

  // What was chosen, as "learning_rate 0.1, ...".
  std::string describe(const Options& options) const;

 private:
  Options given_;
  Options sharp_;       // without its rate and length
  double slowing_ = 1;  // the final run divides the trial's rate by this
};

}  // namespace gradfold
