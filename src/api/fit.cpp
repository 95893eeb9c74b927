#include "api/fit.h"

#include <utility>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/internals.h"
#include "dataset/description.h"
#include "interchange/foreign.h"
#include "io/source_files.h"
#include "options/declarations.h"
#include "report/report.h"
#include "train/checkpoint/run_files.h"

namespace gradfold {

namespace {

ReportedFit with_report(const Context& context, const FitTables& tables, Fit finished) {
  ReportedFit result{std::move(finished)};
  const Setting<std::string>& path = tables.options.outputs.report;
  if (!path.is_set() || !is_first_worker(context)) return result;
  // The model is done, so neither an interrupt nor a failure here may lose it.
  const Uninterrupted shield(context);
  try {
    result.summary = summarise(context, result.model, result.record, tables);
    if (!path->empty()) write_report(path, result.model, result.summary);
  } catch (const Error& error) {
    result.report_failure = error;
  }
  return result;
}

}  // namespace

void read_sources(FitRequest& request) {
  const SourceSpec& sources = request.options.sources;
  if (sources.net.is_set() && !request.graph) request.graph = load_graph(sources.net);
  if (sources.init_model.is_set() && !request.start)
    request.start = load_with_shape(*sources.init_model, request.graph);
  if (!sources.init_model.is_set() && request.start && state_of(*request.start).net)
    fail_usage("trees cannot train on from a network");
  if (request.is_net() && (request.custom.loss || request.custom.metrics))
    fail_usage("a custom loss or metric is for trees");
}

FitRequest make_request(const Options& options, const Custom& custom, const Dataset* dataset,
                        std::optional<Model> start) {
  FitRequest request{parse_options(options), custom, std::move(start)};
  read_sources(request);
  if (dataset == nullptr) return request;
  FitSpec defaults = Internals::state(*dataset).options;
  if (request.is_net()) defaults.trees = {};  // a network would refuse max_bin
  request.options = with_defaults(request.options, defaults);
  request.bins = Internals::state(*dataset).bins;
  return request;
}

ReportedFit fit(const Context& context, const Table& table, const FitRequest& request,
                const std::vector<Table>& valid) {
  const OutputSpec& outputs = request.options.outputs;
  if (is_first_worker(context) && (outputs.report.is_set() || outputs.checkpoint.is_set())) {
    std::vector<std::string> inputs;
    add_source_files(inputs, table);
    for (const Table& set : valid) add_source_files(inputs, set);
    check_run_files(request.options, std::move(inputs));
  }
  return with_report(
      context, {&table, valid, request.options},
      (request.is_net() ? fit_table_net : fit_trees)(context, table, request, valid));
}

ReportedFit fit_positions(const Context& context, const std::vector<std::string>& files,
                          const FitRequest& request, const std::vector<std::string>& valid) {
  std::vector<std::string> inputs;
  for (const std::string& path : files) add_source_files(inputs, path);
  for (const std::string& path : valid) add_source_files(inputs, path);
  if (is_first_worker(context)) check_run_files(request.options, std::move(inputs));
  return with_report(context, {.options = request.options},
                     fit_chess(context, files, request, valid));
}

Model train(const Context& context, const Table& table, const Options& options,
            const std::vector<Table>& valid, const Custom& custom) {
  return fit(context, table, make_request(options, custom), valid).checked_model();
}

std::vector<Score> cross_validate(const Context& context, const Table& table,
                                  const Options& options, int folds, const Custom& custom) {
  return score_folds(context, table, make_request(options, custom), folds);
}

Dataset::Dataset(const Context& context, const Table& table, const Options& options) {
  const FitSpec parsed = parse_options(options);
  if (parsed.sources.net.is_set() || parsed.sources.init_model.is_set())
    fail_usage("a Dataset takes neither net nor init_model; pass them to train");
  const auto [columns, features, rows, workers] = Selection(context, table, parsed);
  const std::vector<double> weights = read_weights(table, columns, rows, workers);
  const Schema schema = choose_tree_schema(context, table, features, rows, workers);
  BinStore store({&table, columns.indices(), rows, weights, workers});
  BinRules rules = bin_rules(parsed.trees, schema);
  rules.spills = parsed.trees.memory.is_set();
  state_ = std::make_shared<const DatasetState>(DatasetState{
      table, parsed, schema, schema.feature_names(), store.get(context, schema, rules)});
}

size_t Dataset::rows() const noexcept { return state_->bins->table.rows(); }

const std::vector<std::string>& Dataset::feature_names() const noexcept {
  return state_->feature_names;
}

Model train(const Context& context, const Dataset& dataset, const Options& options,
            const std::vector<Table>& valid, const Custom& custom) {
  return fit(context, Internals::state(dataset).table, make_request(options, custom, &dataset),
             valid)
      .checked_model();
}

std::vector<Score> cross_validate(const Context& context, const Dataset& dataset,
                                  const Options& options, int folds, const Custom& custom) {
  return score_folds(context, Internals::state(dataset).table,
                     make_request(options, custom, &dataset), folds);
}

Model train_chess(const Context& context, const std::vector<std::string>& files,
                  const Options& options, const std::vector<std::string>& valid) {
  return fit_positions(context, files, make_request(options), valid).checked_model();
}

}  // namespace gradfold
