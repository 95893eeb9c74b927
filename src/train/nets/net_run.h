// Epochs of a network, whatever feeds it.
#pragma once

#include <functional>
#include <optional>

#include "dataset/targets.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "nets/optim/trainer.h"
#include "train/checkpoint/net_journal.h"
#include "train/loop.h"
#include "train/request.h"

namespace gradfold {

// The graph and options of a run, from `net`, `init_model` or both.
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

// Gives a last dense layer without a size that many outputs.
void fit_last_layer(GraphSpec& graph, size_t outputs);

// The trainer's weights as they are now. A chess net needs no schema and no reading.
Model make_net_model(const GraphSpec& graph, Trainer& trainer, Schema schema = {},
                     NetReading reading = {});

std::vector<Score> measure_net(const Context& context, Trainer& trainer, const NetReading& reading,
                               const EncodedTable& table, const std::string& set,
                               const std::vector<std::string>& metrics, const Targets& targets);

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  virtual void start_pass(uint64_t pass) = 0;
  // Up to that many rows, or null where the pass ends. Weights, if any, average 1.
  virtual const Feeds* next(size_t rows) = 0;
  virtual double fraction_done() const = 0;
  // Passes over that many rows of a pass that has just started.
  virtual void skip(size_t rows) = 0;
};

struct NetRun {
  Trainer& trainer;
  BatchSource& source;
  NetJournal& journal;
  size_t validation_sets;
  std::function<std::vector<Score>(size_t set)> score;
  std::function<Model()> snapshot;
  bool is_trial = false;                    // another run follows
  std::vector<std::string> seen_sets = {};  // hold training rows, so early stopping ignores them

  std::vector<Score> validate() const;
};

// Runs the trainer's `epochs`, with validation, early stopping and checkpoints. The result's rows
// are those of the first epoch.
Fit run_epochs(const Context& context, const NetRun& run);

}  // namespace gradfold
