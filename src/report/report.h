#pragma once

#include <optional>
#include <span>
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

// What a fit leaves to tell, besides its model.
struct FitRecord {
  size_t rows = 0;
  std::vector<Score> scores = {};
  std::vector<LearningCurve> curves = {};
  std::optional<HeldOut> held_out = {};
  std::vector<std::string> seen_sets = {};  // the validation sets that hold training rows
};

// The tables that a model was trained and validated on, and the options that name their targets.
struct FitTables {
  const Table* training = nullptr;
  std::span<const Table> validation = {};
  Options options = {};
};

// A fragment of HTML with whatever the arguments can tell. A column that seems to leak the target
// is also given a note.
std::string summarise(const Context& context, const Model& model, const FitRecord& record = {},
                      const FitTables& tables = {});

void write_report(const std::string& path, const Model& model, const std::string& summary);

}  // namespace gradfold
