#include "cli/commands.h"

#include "api/fit.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/outputs.h"
#include "cli/positions.h"
#include "core/fail.h"
#include "core/text.h"
#include "dataset/description.h"
#include "io/images/image_reader.h"
#include "table/table_access.h"
#include "train/checkpoint/checkpoint_file.h"

namespace gradfold::cli {
namespace {

// In JSON, "metrics" holds the first set's scores by metric, and any other set's as "set.metric".
void print_scores(Json facts, const std::vector<Score>& scores, const Request& request) {
  for (const Score& score : scores) {
    const bool first_set = score.set == scores.front().set;
    facts["metrics"][first_set ? score.metric : score.set + "." + score.metric] = score.value;
    if (!request.json) print(fmt::format("{} {} {:.6g}\n", score.set, score.metric, score.value));
  }
  if (request.json) print_json(std::move(facts), &request.stopwatch);
}

// A model that training goes on from reads the new rows as it read its own.
Table read_training_data(const Context& context, const Request& request) {
  const Schema* schema = request.start ? &state_of(*request.start).schema : nullptr;
  return Input(context, request, request.files, {request.options, schema, true}, request.labels)
      .table;
}

ReportedFit fit_table(const Context& context, const Request& request, const Table& table) {
  if (!request.valid_labels.empty() && request.valid_labels.size() != request.valid.size())
    fail_usage("give one --valid-labels for each --valid");
  if (request.valid.empty()) return fit(context, table, request, {});
  std::vector<Table> valid;
  if (const Images* images = column_at(table, 0).images()) {
    for (const std::string& path : request.valid)
      valid.push_back(read_images_for(
          context, path, request.valid_labels.empty() ? "" : request.valid_labels[valid.size()],
          images->shape.channels));
    return fit(context, table, request, valid);
  }
  const Schema schema = reading_schema(context, table, request.options);
  FitSpec by_name = request.options;
  by_name.columns.target = join(target_names_of(schema.target, schema.targets), ",");
  for (const std::string& path : request.valid)
    valid.push_back(Input(context, request, expand_patterns({path}), {by_name, &schema}).table);
  return fit(context, table, request, valid);
}

bool trains_on_positions(const Request& request) {
  if (request.graph && request.graph->find_type("chess") != nullptr) return true;
  if (!request.graph && request.start && is_chess_net(*request.start)) return true;
  return !request.options.columns.target.is_set() && holds_positions(request.files.front());
}

// If `train` is interrupted after it has written a checkpoint, the checkpoint's model is saved as
// the output, unless that would replace a file.
ReportedFit train_or_rescue(const CheckpointWatch& watch, const std::string& output,
                            const std::function<ReportedFit()>& train) {
  try {
    return train();
  } catch (const Error& error) {
    const std::string checkpoint = error.kind() == Error::Kind::kCancelled ? watch.written() : "";
    if (checkpoint.empty()) throw;
    if (holds_bytes(output)) {
      throw Error(error.kind(), fmt::format("interrupted; {} is as it was, and --resume goes on "
                                            "from {}, which holds the best model so far",
                                            output, checkpoint));
    }
    load(checkpoint).save(output);
    throw Error(
        error.kind(),
        fmt::format("interrupted; the best model so far is in {}, and --resume goes on from {}",
                    output, checkpoint));
  }
}

Evaluation evaluate_file(const Context& context, const Model& model, const Request& request) {
  if (is_chess_net(model))
    return evaluate_chess(context, model, only_file(request.files), request.options);
  check_family(request.options, state_of(model).net ? kNets : kTrees);
  const Table table = Input(context, request, request.files,
                            {request.options, &state_of(model).schema}, request.labels)
                          .table;
  return evaluate(context, model, table, request.options);
}

}  // namespace

void train_command(Context& context, const Request& request) {
  const bool net = request.is_net();
  const FitSpec& options = request.options;
  std::optional<Table> table;
  if (request.folds || !trains_on_positions(request)) table = read_training_data(context, request);
  const bool reports = is_first_worker(context);
  if (!reports) context.on_note = nullptr;
  std::vector<Score> scores;
  if (request.output.empty() && options.outputs.report.is_set())
    fail_usage("--report describes a model, so it needs --output");
  if (request.folds) {
    scores = score_folds(context, *table, request, *request.folds);
    std::stable_partition(scores.begin(), scores.end(),
                          [](const Score& score) { return !score.set.starts_with("fold"); });
    const RowSet own = owned_rows(*table);
    const size_t rows = workers_of(context, *table, own).all_rows(own.size());
    if (request.output.empty() && reports)
      print_scores({{"rows", rows}, {"folds", *request.folds}}, scores, request);
    if (request.output.empty()) return;
  }
  const CheckpointWatch watch(reports ? options : FitSpec());
  const ReportedFit result = train_or_rescue(watch, request.output, [&] {
    return table ? fit_table(context, request, *table)
                 : fit_positions(context, request.files, request, expand_patterns(request.valid));
  });
  if (!reports) return;
  scores.insert(scores.end(), result.record.scores.begin(), result.record.scores.end());
  result.model.save(request.output);
  if (!options.outputs.keep_checkpoint) watch.clean_up();
  note(context,
       fmt::format("wrote {} ({}, {:.2f} s)", request.output,
                   count_of(result.rounds, net ? "epoch" : "round"), request.stopwatch.seconds()));
  const std::string objective = is_chess_net(result.checked_model())
                                    ? "sigmoid_mse"
                                    : *state_of(result.model).options.loss.objective;
  Json facts{{"rows", result.record.rows},
             {"objective", objective},
             {net ? "epochs" : "rounds", result.rounds}};
  if (const Collective* collective = collective_of(context))
    facts.update({{"ranks", collective->size}, {"bytes_sent", collective->bytes_sent}});
  print_scores(std::move(facts), scores, request);
}

void eval_command(Context& context, const Request& request) {
  const Evaluation result = evaluate_file(context, load(request.model), request);
  if (request.json) return print_scores({{"rows", result.rows}}, result.scores, request);
  for (const Score& score : result.scores)
    print(fmt::format("{} {:.6g}\n", score.metric, score.value));
}

}  // namespace gradfold::cli
