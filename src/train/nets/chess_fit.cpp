// A network on chess positions.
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

class ChessSource : public BatchSource {
 public:
  ChessSource(const Context& context, const Blueprint& net, const std::vector<std::string>& files,
              const FitSpec& options, size_t buffer_samples)
      : context_(context),
        name_(files.front() + (files.size() > 1 ? " and the other files" : "")),
        stream_(context, files, chess::Filter(options.filters), buffer_samples,
                options.training.random_state),
        feeds_(net, options.chess) {}

  void start_pass(uint64_t pass) override { stream_.start_pass(pass); }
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
    const auto [kept, filtered, unscored] = stream_.counts();
    if (kept == 0)
      fail("{}: there are no positions{}", name_,
           filtered > 0 ? " that the filters keep; loosen them" : " that have a score");
    if (std::exchange(noted_, true)) return nullptr;
    if (unscored > 0) {
      note(context_, fmt::format("{}: left out {} with no score ({})", name_,
                                 count_of(unscored, "position"), chess::kNoScore));
    }
    if (filtered > 0) {
      note(context_, fmt::format("{}: the filters left out {} and kept {}", name_,
                                 count_of(filtered, "position"), kept));
    }
    return nullptr;
  }

 private:
  const Context& context_;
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
  Trainer trainer(context, recipe.graph, options);
  ChessSource source(context, trainer.layout(), files, options, options.chess.shuffle_buffer);
  Checkpoint checkpoint(context, request.options,
                        [&] { return recipe.identify(digest_files(files, valid)); });
  NetJournal journal(checkpoint);
  std::unique_ptr<ChessSource> held;  // the files are scored together
  if (!valid.empty())
    held = std::make_unique<ChessSource>(context, trainer.layout(), valid, options, kScoringBuffer);
  NetRun run{
      trainer,
      source,
      journal,
      held ? 1U : 0U,
      [&](size_t) {
        return measure_loss(context, trainer.network(), trainer.loss(), *held, "valid_0").scores;
      },
      [&] { return make_net_model(recipe.graph, trainer); }};
  if (held && holds_one_set(digest_files(files, valid))) run.seen_sets = {"valid_0"};
  recipe.set_first_weights(trainer);
  return run_epochs(context, run);
}

Evaluation evaluate_chess(const Context& context, const Model& model, const std::string& file,
                          const FitSpec& options) {
  require_cpu(context, "networks");
  check_family(options, kChessNets);
  const ModelState& state = state_of(model);
  FitSpec settled = options;
  settled.chess.wdl.set_if_unset(state.options.chess.wdl);
  settled.chess.eval_scale.set_if_unset(state.options.chess.eval_scale);
  ChessSource source(context, state.net->network, {file}, settled, kScoringBuffer);
  const NetLoss loss("sigmoid_mse", state.net->reading.scale / settled.chess.eval_scale);
  return measure_loss(context, state.net->network, loss, source, file);
}

}  // namespace gradfold
