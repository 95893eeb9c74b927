#pragma once

#include <vector>

#include "model/blend_nets.h"
#include "train/trees/tree_run.h"

namespace gradfold {

// What one net of a blend trains on: a sample of a fold's rows, from every worker. Its inputs are
// whitened, so that a small net learns in few steps from features that nearly follow each other.
struct NetRows {
  struct Sample {
    Targets targets;
    std::vector<float> inputs;  // (rows, inputs), whitened
  };

  // An empty fold trains on every row. `gains` is by feature of the trees; those with the most
  // become inputs.
  NetRows(const TreeJob& job, const Fold& fold, std::span<const double> gains, uint64_t seed);

  // Turns a first layer for whitened inputs into one for the inputs as they are encoded.
  void absorb_whitening(std::vector<float>& weights, std::vector<float>& biases) const;

  std::optional<TargetStatistics> statistics;
  std::vector<FieldReader> readers;  // of the training table
  std::vector<NetInput> inputs;      // may be empty
  Sample training;
  Sample watched;                // of the held-out rows
  std::vector<float> whitening;  // (inputs, inputs): multiplies a row less its usual inputs
};

}  // namespace gradfold
