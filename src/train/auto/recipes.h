#pragma once

#include <string>
#include <vector>

#include "loss/objective.h"
#include "options/fit_spec.h"

namespace gradfold {

inline Effort effort_of(const FitSpec& options) {
  return options.trees.effort.value_or(Effort::kNormal);
}

// A net for a blend, and how it trains.
struct SmallNet {
  const char* name;
  size_t width;
  size_t depth;
  double dropout;
  double rate;
  double decay;  // the fraction that the weights shrink by in an epoch, at the full rate
  double work;   // multiply-adds, unless that gives fewer or more epochs than the next two
  double fewest_epochs;
  double most_epochs;
  double earlier_gain;  // it is tried only if the nets before it took this fraction of the loss

  size_t batch_rows(size_t rows) const;
  // How many samples it trains on, in all its epochs.
  size_t samples(size_t rows, size_t weights) const;
};

// What an automatic fit tries, from its effort, the size of the table and the kind of loss alone.
// Every set of options that it returns is `given` with the rest filled in.
class Plan {
 public:
  // Whether it may choose these, where their options are unset.
  struct Freedom {
    bool vector_leaves = false;
    bool sampling = false;
    bool smoothing = false;  // of a table too small to hold rows out
  };

  Plan(const FitSpec& given, const Targets& targets, const Objective& objective, Freedom freedom);

  std::vector<FitSpec> trials;  // quick runs on the folds
  std::vector<std::string> trial_names;
  std::vector<SmallNet> nets;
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
  Effort effort_;
  bool smooths_ = false;  // where there is no validation
  FitSpec sharp_;         // the sharp trial's options, without its rate and rounds
  double slowing_ = 1;    // the final run divides the trial's rate by this
};

}  // namespace gradfold
