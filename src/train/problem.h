// What a fit on a table settles before any model is involved.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dataset/derivation.h"
#include "train/folds.h"
#include "train/task.h"

namespace gradfold {

class Problem {
 public:
  // `known`, if given, is the task of a model that training goes on from.
  Problem(const Context& context, const Table& table, const FitSpec& options,
          const std::vector<Table>& valid, const Task* known = nullptr);

  // The training rows in two parts, the second held out. Nothing if there are too few for that.
  std::optional<std::pair<LabelledRows, LabelledRows>> hold_out(uint64_t seed) const;

  std::vector<Fold> folds(size_t count, uint64_t seed) const {
    return make_folds(training.targets, task.target.labels.size(), count, seed);
  }

  // The same problem on the training rows that are `kept`, whose classes are weighed again.
  Problem on_rows(const std::vector<bool>& kept, const FitSpec& options) const;

  // The training rows with the weights that were given. Those of class_weight follow the target, so
  // a held-out row's could move a bin's edge.
  BinSource bins_for_folds() const;

  // Whether a validation set can say when to stop.
  bool has_unseen_set() const { return seen_sets.size() < validation.size(); }

  std::vector<FeatureColumn> features;
  Task task;
  LabelledRows training;
  std::vector<LabelledRows> validation;
  // The validation sets that hold the training rows. A fit of fixed length does not look for them.
  std::vector<std::string> seen_sets;

 private:
  std::optional<std::vector<double>> given_weights_;  // if class_weight has changed them
};

}  // namespace gradfold
