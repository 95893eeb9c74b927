#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/targets.h"
#include "gradfold/model.h"

namespace gradfold {

// The scores after each round or epoch of one run.
struct LearningCurve {
  std::string title;
  std::vector<std::vector<Score>> steps;
};

struct HeldOut {
  Targets targets;
  std::vector<double> raw;  // (scores, rows), from models that did not see those rows
};

// One of the things that an automatic fit tried. Its scores are on the held-out rows.
struct TriedPart {
  std::string name;
  Score alone;
  Score blended;     // of the blend once this part had been offered to it
  double share = 0;  // the factor of its scores in the final model
};

// Returns a part's share of the model, from 0 to 1. The factors themselves add up to more or less
// than 1 where a classifier's scores were scaled.
inline double fraction_of(const TriedPart& part, const std::vector<TriedPart>& parts) {
  double total = 0;
  for (const TriedPart& other : parts) total += other.share;
  return part.share / total;
}

// What a fit measured along the way, for the report and the command's summary.
struct FitRecord {
  size_t rows = 0;
  std::vector<Score> scores = {};  // on the validation or held-out rows, at the rounds kept
  std::vector<LearningCurve> curves = {};
  std::optional<HeldOut> held_out = {};
  std::vector<std::string> seen_sets = {};  // the validation sets that hold training rows
  std::vector<TriedPart> parts = {};
};

struct Fit {
  Model model;
  FitRecord record;
  int rounds = 0;  // or epochs
  bool stopped_by_caller = false;
};

// The index of the first validation set that is not named, which is their count if all are.
inline size_t first_unseen_set(const std::vector<std::string>& seen_sets) {
  size_t set = 0;
  while (set < seen_sets.size() && seen_sets[set] == "valid_" + std::to_string(set)) ++set;
  return set;
}

}  // namespace gradfold
