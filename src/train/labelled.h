// What a fit on a table settles before any model is involved.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dataset/targets.h"
#include "train/task.h"

namespace gradfold {

// Some rows of a table, with their targets.
struct LabelledRows {
  std::string name;
  const Table* table = nullptr;
  TargetColumns columns;
  RowSet rows;
  Targets targets;

  // Those at the positions where `marks` is `wanted`.
  LabelledRows part(std::string part_name, const std::vector<bool>& marks, bool wanted) const;
};

struct Problem {
  // `known`, if given, is the task of a model that training goes on from.
  Problem(const Context& context, const Table& table, const FitSpec& options,
          const std::vector<Table>& valid, const Task* known = nullptr);

  // The training rows in two parts, the second held out. Nothing if there are too few for that.
  std::optional<std::pair<LabelledRows, LabelledRows>> hold_out(uint64_t seed) const;

  // Likewise, once for each of `count` folds, or of fewer if there are fewer rows or groups. Groups
  // stay whole; without them each class is shared evenly, and a class's only row is never held out.
  std::vector<std::vector<bool>> folds(size_t count, uint64_t seed) const;

  // Whether a validation set can say when to stop.
  bool has_unseen_set() const { return seen_sets.size() < validation.size(); }

  std::vector<FeatureColumn> features;
  Task task;
  LabelledRows training;
  std::vector<LabelledRows> validation;
  // The names of those that hold the training rows. A fit of fixed length does not look for them.
  std::vector<std::string> seen_sets;
};

inline constexpr size_t kFewestRowsToHoldOut = 50;

}  // namespace gradfold
