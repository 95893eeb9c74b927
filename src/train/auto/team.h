#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/side_by_side.h"
#include "train/trees/tree_run.h"

namespace gradfold {

// Several forests, averaged.
struct Team : TrainedTrees {
  std::vector<double> raw;  // (scores, held-out rows), each from the forest that held it out
  // If none were held out: (scores, rows) of each of the problem's validation sets, by the average.
  std::vector<std::vector<double>> validation_raw = {};
  std::vector<std::vector<double>> gains = {};  // by member, and by feature of the trees
};

class TeamRun;

// Trains a team for each of the options, in turn. Each member of a team has a seed of its own, and
// the rows that its fold trains on, or all if the fold is empty. The members go a round at
// a time, and stop on their mean score.
//
// Where threads are to spare, the next team runs ahead beside the current one. That shows neither
// in the results nor in the order of the progress reports.
class Teams {
 public:
  // The context and the job must outlive it.
  Teams(const Context& context, const TreeJob& job, std::vector<FitSpec> options,
        std::vector<Fold> folds);
  ~Teams();

  Team train_next();
  // The same, with no reports of progress, so that the caller cannot stop it at a round.
  Team train_next_unreported();

 private:
  std::unique_ptr<TeamRun> set_up(size_t team) const;

  const Context& context_;
  const TreeJob& job_;
  std::vector<FitSpec> options_;
  std::vector<Fold> folds_;
  std::optional<Share> half_;                   // of the threads, if one team runs ahead
  std::vector<std::unique_ptr<TeamRun>> runs_;  // by team; null unless it has run ahead
  size_t next_ = 0;
};

// Adds `fraction` times `part`.
void add_scaled(Forest& sum, Forest part, double fraction);
void add_scaled(std::vector<double>& sum, std::span<const double> part, double fraction);

}  // namespace gradfold
