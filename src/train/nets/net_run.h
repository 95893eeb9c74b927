// Trains a network by epochs, whatever makes its batches.
#pragma once

#include <functional>
#include <optional>

#include "dataset/targets.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "nets/optim/trainer.h"
#include "train/checkpoint/net_journal.h"
#include "train/fit.h"
#include "train/loop.h"
#include "train/problem.h"

namespace gradfold {

// The graph and options of a fit, from `net`, `init_model` or both.
struct NetRecipe {
  explicit NetRecipe(const FitRequest& request);

  std::optional<Model> start;
  GraphSpec graph;
  FitSpec options;

  const NetModel* start_net() const { return start ? state_of(*start).net.get() : nullptr; }
  void set_first_weights(Trainer& trainer) const;
  Digests identify(Digests data) const {
    return with_start(std::move(data), start, print_graph(graph));
  }
};

// Grows the starting net's embeddings by a row for each category or item of a bag that is new to
// it. Each new row is a copy of the row for unknown labels, so the net predicts as it did.
NetRecipe with_new_labels(NetRecipe recipe, const LabelledRows& training);

// Sizes a last dense layer that has no size. Throws unless the net then gives `outputs` values.
void fit_last_layer(GraphSpec& graph, size_t outputs);

// Makes a model of the trainer's present weights. A chess net needs no schema and no reading.
Model make_net_model(const GraphSpec& graph, Trainer& trainer, Schema schema = {},
                     NetReading reading = {});

std::vector<Score> measure_net(const Context& context, Trainer& trainer, const NetReading& reading,
                               const EncodedTable& table, const std::string& set,
                               const std::vector<std::string>& metrics, const Targets& targets);

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  virtual void start_pass(uint64_t pass) = 0;
  // Says how far the run is, in epochs from 0, before each batch.
  virtual void set_epoch(double /*epoch*/) {}
  // Returns a batch of up to `rows` rows, or null where the pass ends. Weights, if any, average 1.
  virtual const Feeds* next(size_t rows) = 0;
  virtual double fraction_done() const = 0;
  // Skips the first `rows` rows of a pass that has just started.
  virtual void skip(size_t rows) = 0;
};

struct NetRun {
  Trainer& trainer;
  BatchSource& source;
  NetJournal& journal;
  size_t validation_sets;
  std::function<std::vector<Score>(size_t set)> score;
  std::function<Model()> snapshot;
  bool is_trial = false;                    // it is only scored, and another run follows
  std::vector<std::string> seen_sets = {};  // early stopping ignores these sets of training rows

  std::vector<Score> validate() const;
};

// Runs the trainer's `epochs`, with validation, early stopping and checkpoints. The result's rows
// are those of the first epoch.
Fit run_epochs(const Context& context, const NetRun& run);

}  // namespace gradfold
