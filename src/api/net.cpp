#include "gradfold/net.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "api/fit.h"
#include "core/fail.h"
#include "core/internals.h"
#include "nets/inputs/batch_checker.h"
#include "nets/inputs/chess_input.h"
#include "options/declarations.h"
#include "train/nets/inheritance.h"
#include "train/nets/net_run.h"

namespace gradfold {

struct Net::State {
  State(const Context& context, GraphSpec spec, const FitSpec& options)
      : graph(std::move(spec)), trainer(context, graph, net_options(options, graph)) {}

  GraphSpec graph;
  Trainer trainer;
  BatchChecker checker;
  std::optional<Model> start;
  double rows_done = 0;
};

Net::Net(const Context& context, const Graph& graph, const Options& options) {
  FitRequest request{.options = parse_options(options), .graph = Internals::state(graph)};
  read_sources(request);
  const NetRecipe recipe(request);
  state_ = std::make_unique<State>(context, recipe.graph, recipe.options);
  recipe.set_first_weights(state_->trainer);
}

Net::Net(const Context& context, const Model& model, const Options& options) {
  const ModelState& stored = state_of(model);
  if (!stored.net) fail_usage("the model holds trees, not a network");
  state_ = std::make_unique<State>(context, stored.net->graph,
                                   with_defaults(parse_options(options), stored.options));
  inherit_weights(state_->trainer, stored.net->network);
  if (stored.net->reading.table) state_->start = model;
}

Net::Net(Net&& other) noexcept = default;
Net& Net::operator=(Net&& other) noexcept = default;
Net::~Net() = default;

double Net::step(const Batch& batch) {
  Trainer& trainer = state_->trainer;
  const auto epoch_size = static_cast<double>(trainer.options().net.epoch_size);
  if (trainer.rules().follows_epochs() && epoch_size == 0)
    fail_usage("a schedule needs epoch_size, the samples in an epoch; or set schedule to constant");
  const Feeds& feeds = state_->checker.check(trainer.layout(), batch, &trainer.loss());
  const auto rows = static_cast<double>(batch.rows);
  const double weight = batch.weights.empty()
                            ? rows
                            : std::accumulate(batch.weights.begin(), batch.weights.end(), 0.0);
  if (weight == 0) fail("every weight in the batch is 0");
  const double loss = trainer.step(feeds, state_->rows_done / std::max(epoch_size, 1.0), weight);
  state_->rows_done += rows;
  return loss;
}

size_t Net::outputs() const { return state_->trainer.layout().outputs(); }

void Net::predict(const Batch& batch, std::span<float> out) {
  const Feeds& feeds = state_->checker.check(state_->trainer.layout(), batch, nullptr);
  if (out.size() != batch.rows * outputs())
    fail_usage("predict writes {} × {} values, but has room for {}", batch.rows, outputs(),
               out.size());
  state_->trainer.predict(feeds, out.data());
}

void Net::set_option(const std::string& name, const Options::Value& value) {
  constexpr std::array kFixed{"optimizer",    "objective",  "random_state",   "eval_scale",
                              "output_scale", "loss_power", "label_smoothing"};
  if (std::ranges::count(kFixed, find_option(name).name) > 0)
    fail_usage("{} cannot change once a net is made", name);
  FitSpec changed = state_->trainer.options();
  gradfold::set_option(changed, name, value);
  check_family(changed, family_of(state_->graph));
  state_->trainer.change_options(changed);
}

void Net::set_option(const std::string& layer, const std::string& name,
                     const Options::Value& value) {
  state_->trainer.set_option(layer, name, value);
  for (LayerSpec& spec : state_->graph.layers) {
    if (spec.name == layer) spec.settings[name] = value_as_text(value);
  }
}

std::map<std::string, std::vector<size_t>> Net::shapes() const {
  std::map<std::string, std::vector<size_t>> all;
  for (const Parameter& parameter : state_->trainer.layout().parameters)
    all[parameter.name] = parameter.shape;
  return all;
}

std::vector<float> Net::weights(const std::string& name) {
  const Network& network = state_->trainer.network();
  return network.parameters[network.find_parameter(name)].get();
}

void Net::set_weights(const std::string& name, std::span<const float> values) {
  state_->trainer.set_weights(state_->trainer.layout().find_parameter(name), values);
}

Model Net::model() {
  if (!state_->start) return make_net_model(state_->graph, state_->trainer);
  const ModelState& stored = state_of(*state_->start);
  return make_net_model(state_->graph, state_->trainer, stored.schema, stored.net->reading);
}

}  // namespace gradfold
