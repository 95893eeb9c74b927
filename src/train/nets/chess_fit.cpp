// A network on chess positions.
#include <numbers>

#include "chess/stream.h"
#include "core/fail.h"
#include "core/text.h"
#include "device/plugins.h"
#include "train/nets/net_run.h"

namespace gradfold {
namespace {

constexpr int kChessEpochs = 10;
constexpr size_t kScoredAtOnce = 16384;
constexpr size_t kScoringBuffer = size_t{1} << 18;

constexpr double kLargestDataWeight = 1000;

using PositionFiles = std::span<const chess::PositionFile>;

// Returns the result's share of the target, at an epoch that counts from 0.
double wdl_at(const FitSpec& options, double epoch) {
  const ChessSpec& chess = options.chess;
  if (!chess.final_wdl.is_set()) return chess.wdl;
  double moved = std::min(epoch / static_cast<double>(options.net.epochs), 1.0);
  if (chess.wdl_schedule == WdlSchedule::kCosine)
    moved = (1 - std::cos(std::numbers::pi * moved)) / 2;
  if (chess.wdl_schedule == WdlSchedule::kStep) moved = epoch < options.net.decay_every ? 0 : 1;
  return chess.wdl + (chess.final_wdl - chess.wdl) * moved;
}

void check_wdl_schedule(const FitSpec& options) {
  if (options.chess.wdl_schedule.is_set() && !options.chess.final_wdl.is_set())
    fail_usage("wdl_schedule needs final_wdl, the value that it leads to");
  if (options.chess.wdl_schedule == WdlSchedule::kStep &&
      options.net.decay_every >= static_cast<double>(options.net.epochs))
    fail_usage("the step to final_wdl would come after the last epoch; lower decay_every");
}

std::vector<double> read_data_weights(const TextList& texts, size_t sets) {
  if (!texts.empty() && texts.size() != sets) {
    fail_usage("data_weights has {}, for {} files or folders; give one for each",
               count_of(texts.size(), "number"), sets);
  }
  std::vector<double> weights;
  for (const std::string& text : texts) {
    const double weight = weights.emplace_back(parse_number(text).value_or(-1));
    if (!(weight >= 0 && weight <= kLargestDataWeight))
      fail_usage("data_weights must be from 0 to {}; got {}", kLargestDataWeight, quote(text));
  }
  if (!weights.empty() && std::ranges::max(weights) == 0) fail_usage("data_weights are all 0");
  return weights;
}

// A position may lack its score or its result if the target never has any of that.
chess::Selection selection_for(const FitSpec& options, std::vector<double> weights) {
  const double first = options.chess.wdl;
  const double last = at_final_wdl(options.chess).wdl;
  return {chess::Filter(options.filters), std::min(first, last) < 1, std::max(first, last) > 0,
          std::move(weights)};
}

class ChessSource : public BatchSource {
 public:
  ChessSource(const Context& context, const Blueprint& net, PositionFiles files,
              const FitSpec& options, size_t buffer_samples, std::vector<double> weights = {})
      : context_(context),
        options_(options),
        name_(files.front().path + (files.size() > 1 ? " and the other files" : "")),
        stream_(context, files, selection_for(options, std::move(weights)), buffer_samples,
                options.training.random_state),
        feeds_(net, options.chess) {}

  void start_pass(uint64_t pass) override { stream_.start_pass(pass); }
  void set_epoch(double epoch) override { feeds_.set_wdl(wdl_at(options_, epoch)); }
  double fraction_done() const override { return stream_.fraction_done(); }

  void skip(size_t rows) override {
    for (size_t done = 0; done < rows; done += kScoredAtOnce) {
      samples_.reset(std::min(kScoredAtOnce, rows - done));
      if (stream_.take(samples_) == 0) return;
    }
  }

  const Feeds* next(size_t rows) override {
    samples_.reset(rows);
    samples_.reset(stream_.take(samples_));
    if (!samples_.empty()) return &feeds_.grouped(context_, samples_);
    const auto [kept, filtered, unscored, unfinished] = stream_.counts();
    if (kept == 0) {
      fail("{}: there are no positions{}", name_,
           filtered > 0     ? " that the filters keep; loosen them"
           : unfinished > 0 ? " that have a result; wdl 0 needs none"
           : unscored > 0   ? " that have a score; wdl 1 needs none"
                            : "");
    }
    if (std::exchange(noted_, true)) return nullptr;
    for (const auto& [count, lacking] : {std::pair(unscored, "score"), {unfinished, "result"}}) {
      if (count > 0)
        note(context_, fmt::format("{}: left out {} with no {}", name_, count_of(count, "position"),
                                   lacking));
    }
    if (filtered > 0) {
      note(context_, fmt::format("{}: the filters left out {} and kept {}", name_,
                                 count_of(filtered, "position"), kept));
    }
    return nullptr;
  }

 private:
  const Context& context_;
  FitSpec options_;
  std::string name_;
  chess::SampleStream stream_;
  ChessFeeds feeds_;
  Buffer<chess::Sample> samples_;
  bool noted_ = false;
};

Evaluation measure_loss(const Context& context, const Network& network, const NetLoss& loss,
                        ChessSource& source, const std::string& set) {
  Workspaces workspaces;
  Buffer<float> outputs(kScoredAtOnce);
  size_t rows = 0;
  double sum = 0;
  source.start_pass(0);
  while (const Feeds* feeds = source.next(kScoredAtOnce)) {
    predict(context, network, *feeds, workspaces, outputs.data());
    for (size_t row = 0; row < feeds->rows; ++row)
      sum += loss.of_row({&outputs[row], 1}, feeds->targets + row, 0, nullptr);
    rows += feeds->rows;
  }
  return {rows, {{set, "loss", sum / static_cast<double>(rows)}}};
}

}  // namespace

Fit fit_chess(const Context& context, const std::vector<std::string>& files,
              const FitRequest& request, const std::vector<std::string>& valid) {
  const NetRecipe recipe(request);
  if (family_of(recipe.graph) != kChessNets)
    fail_usage("positions need a net with a chess layer, such as nnue-768");
  if (files.empty()) fail_usage("give at least one file of positions");
  FitSpec options = recipe.options;
  options.net.epochs.set_if_unset(kChessEpochs);
  check_wdl_schedule(options);
  std::vector<double> weights = read_data_weights(options.chess.data_weights, files.size());
  Trainer trainer(context, recipe.graph, options);
  const std::vector<chess::PositionFile> training = chess::open_positions(context, files);
  const std::vector<chess::PositionFile> held_out = chess::open_positions(context, valid);
  ChessSource source(context, trainer.layout(), training, options, options.chess.shuffle_buffer,
                     std::move(weights));
  Checkpoint checkpoint(context, request.options,
                        [&] { return recipe.identify(digest_files(training, held_out)); });
  NetJournal journal(checkpoint);
  FitSpec at_end = options;
  at_end.chess = at_final_wdl(options.chess);
  std::unique_ptr<ChessSource> held;  // the files are scored together
  if (!valid.empty())
    held =
        std::make_unique<ChessSource>(context, trainer.layout(), held_out, at_end, kScoringBuffer);
  NetRun run{
      trainer,
      source,
      journal,
      held ? 1U : 0U,
      [&](size_t) {
        return measure_loss(context, trainer.network(), trainer.loss(), *held, "valid_0").scores;
      },
      [&] { return make_net_model(recipe.graph, trainer); }};
  if (held && holds_one_set(digest_files(training, held_out))) run.seen_sets = {"valid_0"};
  recipe.set_first_weights(trainer);
  return run_epochs(context, run);
}

Evaluation evaluate_chess(const Context& context, const Model& model, const std::string& file,
                          const FitSpec& options) {
  require_cpu(context, "networks");
  check_family(options, kChessNets);
  const ModelState& state = state_of(model);
  FitSpec settled = options;
  settled.chess.wdl.set_if_unset(at_final_wdl(state.options.chess).wdl);
  settled.chess.eval_scale.set_if_unset(state.options.chess.eval_scale);
  if (!settled.chess.loss_power.is_set()) settled.chess.loss_power = state.options.chess.loss_power;
  settled.chess.output_scale = state.net->reading.scale;
  const std::vector<chess::PositionFile> files = chess::open_positions(context, {file});
  ChessSource source(context, state.net->network, files, settled, kScoringBuffer);
  return measure_loss(context, state.net->network, chess_loss(settled.chess), source, file);
}

}  // namespace gradfold
