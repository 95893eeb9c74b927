#pragma once

#include <string>
#include <vector>

#include "model/model_state.h"
#include "train/loop.h"
#include "train/task.h"
#include "trees/binning.h"

namespace gradfold {

// Some rows of a table, with their targets.
struct LabelledRows {
  std::string name;
  const Table* table = nullptr;
  TargetColumns columns;
  RowSet rows;
  Targets targets;
};

LabelledRows label_rows(std::string name, const Table& table, TargetColumns columns,
                        const Field& target, RowSet rows);

struct TreeRun {
  ModelParts parts;  // without options
  LoopResult loop;
};

// Bins the rows and boosts, once. `options` has `n_estimators`.
TreeRun run_trees(const Context& context, const Options& options, const Task& task,
                  const std::vector<FeatureColumn>& features, LabelledRows training,
                  const std::vector<LabelledRows>& validation);

}  // namespace gradfold
