#pragma once

#include <vector>

#include "dataset/targets.h"

namespace gradfold {

// Marks by this worker's rows. Only where rows have times can one be in neither part.
struct Fold {
  std::vector<bool> trains;
  std::vector<bool> held;
};

// Makes `count` folds, or fewer if there are too few rows, groups or times. Groups stay whole.
// Rows with times are cut into count + 1 spans, and each fold holds out one and trains on those
// before it. Otherwise each of the `classes` is spread evenly, and its only row is never held out.
std::vector<Fold> make_folds(const Targets& own, size_t classes, size_t count, uint64_t seed);

// The rows that any of the folds holds out.
std::vector<bool> ever_held(const std::vector<Fold>& folds);

// Joins each fold's (scores, its held-out rows) into (scores, the rows that are ever held).
std::vector<double> pool_held_out(const std::vector<Fold>& folds,
                                  const std::vector<std::vector<double>>& by_fold, size_t scores);

}  // namespace gradfold
