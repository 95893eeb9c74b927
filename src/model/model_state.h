#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "dataset/targets.h"
#include "gradfold/model.h"
#include "loss/link.h"
#include "model/blend_nets.h"
#include "model/held_out_errors.h"
#include "options/fit_spec.h"
#include "table/schema.h"
#include "trees/forest/predictor.h"

namespace gradfold {

// Everything that a model file holds.
struct ModelParts {
  Schema schema;
  FitSpec options;  // those that shaped the model; none are set for an imported one
  Link link = {};
  Forest forest = {};
  std::shared_ptr<const NetModel> net = {};  // if set, the forest is empty
  // An imported forest's objective, as its file names it. Only exports read it.
  std::string foreign_objective = {};
  std::vector<BlendNet> blend_nets = {};  // their scores are added to the forest's
  HeldOutErrors errors = {};

  size_t scores() const;  // how many raw scores a row has
};

struct ModelState : ModelParts {
  explicit ModelState(ModelParts parts);

  // For trees: as Predictor::predict, with the scores of the blend's nets added.
  void predict_blocks(const Context& context, const std::vector<FieldReader>& readers,
                      const RowSet& rows, const Predictor::Consume& consume) const;
  // Throws if the model cannot take a row as numbers and codes.
  void require_plain_rows() const;

  std::optional<Predictor> predictor;
  // Each pair is a feature, and numbers that mean missing in it.
  std::vector<std::pair<size_t, Interval>> markers;
};

// Throws if the parts do not fit together.
Model make_model(ModelParts parts);

const ModelState& state_of(const Model& model);

// Writes what Model::predict returns into `out`, which is (rows, outputs).
void predict_into(const Context& context, const Model& model, const Table& table, Output output,
                  ResultPlace out);

// Returns (scores, rows). The columns `set_aside` hold no feature.
Buffer<double> raw_scores(const Context& context, const ModelState& state, const Table& table,
                          const RowSet& rows, const std::vector<size_t>& set_aside);

// Rows that have a target and a weight.
struct LabelledSample {
  RowSet rows;
  std::vector<size_t> set_aside;  // the columns that hold no feature
  Targets targets;
};

// If more than `most` rows are usable, draws about that many at random, always the same ones.
LabelledSample read_labelled(const Context& context, const ModelState& state, const Table& table,
                             const FitSpec& options, size_t most = SIZE_MAX);

struct Evaluation {
  size_t rows = 0;  // how many had a target and a weight
  std::vector<Score> scores;
};

Evaluation evaluate(const Context& context, const Model& model, const Table& table,
                    const FitSpec& options);

}  // namespace gradfold
