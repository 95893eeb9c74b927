#pragma once

#include <span>
#include <vector>

#include "train/trees/tree_run.h"

namespace gradfold {

// Several forests, averaged.
struct Team : TrainedTrees {
  std::vector<double> raw;  // (scores, held-out rows), each from the forest that held it out
  // If none were held out: (scores, rows) of each of the problem's validation sets, by the average.
  std::vector<std::vector<double>> validation_raw = {};
};

// Trains a forest for each member, with a seed of its own, on the rows that its mask does not hold
// out; an empty mask holds out none. They go a round at a time, and stop on their mean score.
Team train_team(const Context& context, const TreeJob& job, const FitSpec& options,
                const std::vector<std::vector<bool>>& held_out);

// Adds `fraction` times `part`.
void add_scaled(Forest& sum, Forest part, double fraction);
void add_scaled(std::vector<double>& sum, std::span<const double> part, double fraction);

}  // namespace gradfold
