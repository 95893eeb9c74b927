#include "train/nets/net_run.h"

#include <algorithm>
#include <utility>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "loss/metrics.h"
#include "nets/graph/image_settings.h"
#include "train/checkpoint/run_files.h"
#include "train/nets/inheritance.h"

namespace gradfold {
namespace {

constexpr double kSecondsBetweenNotes = 15;

class Epochs {
 public:
  Epochs(const Context& context, const NetRun& run, EpochPosition& position)
      : context_(context), run_(run), at_(position) {}

  // Finishes the epoch that the position is in, and returns its mean training loss. The position
  // and the trainer agree whenever `between_steps` is called, and wherever the run may be
  // cancelled.
  double train(int epoch, const std::function<void()>& between_steps) {
    if (at_.rows == 0 && (at_.passes == 0 || (epoch_size_ == 0 && at_.taken > 0))) {
      start_pass();
    } else if (!source_is_placed_) {
      run_.source.start_pass(at_.passes - 1);
      run_.source.skip(at_.taken);
    }
    source_is_placed_ = true;
    Stopwatch since_note;
    int64_t noted_rows = at_.rows;
    while (epoch_size_ == 0 || at_.rows < epoch_size_) {
      throw_if_cancelled(context_);
      between_steps();
      const double fraction = epoch_size_ > 0
                                  ? static_cast<double>(at_.rows) / static_cast<double>(epoch_size_)
                                  : run_.source.fraction_done();
      run_.source.set_epoch(epoch + fraction);
      const Feeds* feeds = run_.source.next(
          epoch_size_ > 0 ? std::min(batch_size_, epoch_size_ - at_.rows) : batch_size_);
      if (feeds == nullptr) {
        if (epoch_size_ == 0) break;
        start_pass();
        continue;
      }
      step(*feeds, epoch + fraction);
      if (since_note.seconds() < kSecondsBetweenNotes) continue;
      note(context_,
           fmt::format("epoch {}: {:.0f}% done, loss {:.5g}, {:.0f} samples a second", epoch + 1,
                       100 * fraction, mean_loss(),
                       static_cast<double>(at_.rows - noted_rows) / since_note.seconds()));
      noted_rows = at_.rows;
      since_note = {};
    }
    if (epoch == 0) at_.first_rows = at_.rows;
    check_weights();
    return mean_loss();
  }

 private:
  double mean_loss() const { return at_.loss / static_cast<double>(at_.rows); }

  void start_pass() {
    run_.source.start_pass(at_.passes++);
    at_.taken = 0;
  }

  void step(const Feeds& feeds, double epoch) {
    std::optional<Uninterrupted> shield;
    if (run_.journal.checkpoint.is_on()) shield.emplace(context_);
    const auto rows = static_cast<int64_t>(feeds.rows);
    // Dividing by the largest batch gives the samples of a short batch the same weight as the rest.
    at_.largest_batch = std::max(at_.largest_batch, rows);
    const auto divisor = static_cast<double>(at_.largest_batch);
    at_.loss +=
        divisor * run_.trainer.step(feeds, epoch, divisor, static_cast<double>(rows) / divisor);
    at_.rows += rows;
    at_.taken += rows;
  }

  void check_weights() const {
    for (const Parameter& parameter : run_.trainer.network().parameters) {
      if (kernels::all_finite(parameter.values.data(), parameter.values.size())) continue;
      throw Diverged(fmt::format("{} became NaN or infinite by step {}; lower learning_rate",
                                 parameter.name, run_.trainer.steps()));
    }
  }

  const Context& context_;
  const NetRun& run_;
  EpochPosition& at_;
  int64_t batch_size_ = run_.trainer.options().net.batch_size;
  int64_t epoch_size_ = run_.trainer.options().net.epoch_size;
  bool source_is_placed_ = false;
};

// Keeps the model of the last good epoch, and writes those that save_every asks for. Finite weights
// can still overflow, so an epoch is known to be good only once the next step has succeeded.
class EpochFiles {
 public:
  EpochFiles(const Context& context, const Trainer& trainer)
      : context_(context),
        trainer_(trainer),
        stem_(is_first_worker(context) ? *trainer.options().outputs.checkpoint : ""),
        every_(is_first_worker(context) ? *trainer.options().outputs.save_every : 0) {
    if (every_ > 0 && stem_.empty())
      fail_usage("save_every needs checkpoint, the start of the files' names");
    if (every_ > 0) check_writable(epoch_path(stem_, 1));
  }

  void add(int epoch, const std::function<Model()>& snapshot) {
    if (stem_.empty()) return;
    promote();
    const Kept& kept = untried_.emplace(Kept{snapshot(), epoch, trainer_.steps()});
    if (every_ == 0 || epoch % every_ != 0) return;
    note(context_, "wrote " + save_epoch(kept.model, stem_, epoch));
  }

  void promote() {
    if (untried_ && trainer_.steps() > untried_->steps)
      good_ = std::exchange(untried_, std::nullopt);
  }

  [[noreturn]] void rescue(const Diverged& error) {
    promote();
    if (!good_) throw error;
    fail("{}. The last good weights are in {}", error.what(),
         save_epoch(good_->model, stem_, good_->epoch));
  }

 private:
  struct Kept {
    Model model;
    int epoch;
    uint64_t steps;
  };

  const Context& context_;
  const Trainer& trainer_;
  std::string stem_;
  int64_t every_;
  std::optional<Kept> good_;
  std::optional<Kept> untried_;
};

}  // namespace

NetRecipe::NetRecipe(const FitRequest& request) : start(request.start) {
  if (start && start_net() == nullptr)
    fail_usage("{} holds trees, but only a network can be trained on from",
               *request.options.sources.init_model);
  if (!request.is_net())
    fail_usage("say which network to train with net (--net), such as nnue-768");
  graph = request.graph ? *request.graph : start_net()->graph;
  if (!request.graph) {
    graph.options = state_of(*start).options;
    graph.options.chess = at_final_wdl(graph.options.chess);
  }
  options = with_defaults(request.options, graph.options);
  if (start && family_of(start_net()->graph) == kChessNets && family_of(graph) == kChessNets)
    options.chess.output_scale.set_if_unset(start_net()->reading.scale);
  options = net_options(options, graph);
}

void NetRecipe::set_first_weights(Trainer& trainer) const {
  start ? inherit_weights(trainer, start_net()->network) : trainer.randomise();
}

void fit_last_layer(GraphSpec& graph, size_t outputs) {
  LayerSpec& last = graph.layers.back();
  if (last.type == "dense") last.settings.emplace("size", std::to_string(outputs));
  const Shape shape = Blueprint(graph).output.shape;
  if (shape.size() != outputs) {
    fail(
        "layer {}: it gives {} values, but the target needs {}; end with a dense layer that has no "
        "size",
        quote(last.name), describe(shape), outputs);
  }
}

Model make_net_model(const GraphSpec& graph, Trainer& trainer, Schema schema, NetReading reading) {
  const auto net = std::make_shared<NetModel>(graph, trainer.network());
  const bool chess = family_of(graph) == kChessNets;
  net->reading = std::move(reading);
  if (chess) net->reading.scale = trainer.options().chess.output_scale;
  return make_model({.schema = chess ? chess_schema() : std::move(schema),
                     .options = stored_options(trainer.options(), family_of(graph)),
                     .link = chess ? Link() : trainer.loss().link(net->network.outputs()),
                     .net = net});
}

std::vector<Score> measure_net(const Context& context, Trainer& trainer, const NetReading& reading,
                               const EncodedTable& table, const std::string& set,
                               const std::vector<std::string>& metrics, const Targets& targets) {
  const size_t scores = trainer.layout().outputs();
  const std::vector<float> outputs = predict(context, trainer.network(), table);
  if (!kernels::all_finite(outputs.data(), outputs.size()))
    throw Diverged(fmt::format("predictions became NaN or infinite by step {}; lower learning_rate",
                               trainer.steps()));
  Buffer<double> raw(outputs.size());
  for (size_t row = 0; row < table.rows; ++row) {
    for (size_t k = 0; k < scores; ++k)
      raw[k * table.rows + row] = reading.score(outputs[row * scores + k]);
  }
  return measure(context, set, metrics, targets, trainer.loss().link(scores), raw);
}

std::vector<Score> NetRun::validate() const {
  std::vector<Score> scores;
  for (size_t set = 0; set < validation_sets; ++set)
    std::ranges::move(score(set), std::back_inserter(scores));
  return scores;
}

Fit run_epochs(const Context& context, const NetRun& run) {
  const FitSpec& options = run.trainer.options();
  LoopPlan plan{static_cast<int>(options.net.epochs),
                static_cast<int>(options.training.early_stopping_rounds)};
  if (plan.patience > 0 && run.validation_sets == 0)
    fail_usage("early_stopping_rounds needs a validation set; give one");
  plan.ignored_sets = run.seen_sets;
  if (run.seen_sets.size() == run.validation_sets) plan.patience = 0;
  NetJournal& journal = run.journal;
  EpochPosition position;
  History& history = journal.next_run(run.trainer, position);
  const size_t recorded = history.size();
  Epochs epochs(context, run, position);
  EpochFiles files(context, run.trainer);
  size_t done = 0;
  std::optional<Model> best;
  if (plan.patience > 0) {
    if (recorded > 0) best = journal.resumed_best;
    plan.keep = [&] {
      const Uninterrupted shield(context);
      if (done > recorded) best = run.snapshot();
    };
  }
  const auto best_so_far = [&] { return best ? *best : run.snapshot(); };
  const auto save = [&] {
    journal.save(journal.settled ? *journal.settled : best_so_far(), run.trainer, position);
  };
  const uint64_t first_steps = run.trainer.steps();
  const auto save_if_new = [&] {
    if (run.trainer.steps() > first_steps) save();
  };
  const auto step = [&] {
    if (done < recorded) return history[done++];
    const double loss = epochs.train(static_cast<int>(done), [&] {
      files.promote();
      if (journal.checkpoint.is_due()) save_if_new();
    });
    std::vector<Score> scores = run.validate();
    scores.push_back({"training", "loss", loss});
    files.add(static_cast<int>(++done), run.snapshot);
    position.rows = 0;
    position.loss = 0;
    return history.emplace_back(std::move(scores));
  };
  LoopResult loop;
  try {
    journal.checkpoint.guard([&] { loop = run_loop(context, plan, step); }, save_if_new);
  } catch (const Diverged& error) {
    files.rescue(error);
  }
  const Uninterrupted shield(context);
  const Model model = best_so_far();
  // The next run takes a while to set up, and nothing can be saved meanwhile.
  if (run.is_trial && journal.checkpoint.is_on()) save_if_new();
  if (run.is_trial) journal.settled = model;
  if (!run.is_trial && journal.checkpoint.keeps_last()) journal.save(model, run.trainer, position);
  return {model,
          {static_cast<size_t>(position.first_rows),
           loop.scores,
           {{run.is_trial ? "trial" : "", std::move(loop.history)}}},
          loop.kept_steps,
          loop.stopped_by_caller};
}

}  // namespace gradfold
