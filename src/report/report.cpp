#include "report/report.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/largest.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "model/net_model.h"
#include "report/chart.h"
#include "report/columns.h"
#include "report/html.h"
#include "report/task_plots.h"

namespace gradfold {
namespace {

constexpr size_t kSampleRows = 20'000;
constexpr size_t kMostColumns = 200;
constexpr size_t kMostBars = 25;
// A column that alone explains this fraction of the target is more likely a leak than a feature.
constexpr double kLeakFraction = 0.95;

using Fractions = std::vector<std::pair<std::string, double>>;

std::string title_of(const ModelState& model) {
  const std::string target = join(target_names_of(model.schema.target, model.schema.targets), ", ");
  return (model.net ? "A network" : "Boosted trees") + (target.empty() ? "" : " for " + target);
}

std::string overview(const ModelState& model, const FitRecord& record) {
  std::vector<std::string> facts;
  if (const std::string objective = *model.options.loss.objective; !objective.empty())
    facts.push_back(objective);
  if (record.rows > 0) facts.push_back(count_of(record.rows, "training row"));
  facts.push_back(count_of(model.schema.features.size(), "feature"));
  if (!model.schema.target.labels.empty())
    facts.push_back(fmt::format("{} classes", model.schema.target.labels.size()));
  size_t weights = 0;
  for (size_t index = 0; model.net && index < model.net->network.parameters.size(); ++index)
    weights += model.net->network.parameters[index].size();
  facts.push_back(model.net ? count_of(weights, "weight")
                            : count_of(model.forest.trees.size(), "tree"));
  if (!model.blend_nets.empty()) facts.push_back(count_of(model.blend_nets.size(), "small net"));
  return "<h1>" + html::escape(title_of(model)) + "</h1>\n" + html::paragraph(join(facts, " · "));
}

std::string scores_table(const std::vector<Score>& scores) {
  std::vector<std::vector<std::string>> rows{{"Rows", "Metric", "Value"}};
  for (const Score& score : scores)
    rows.push_back({score.set, score.metric, html::number(score.value)});
  return scores.empty() ? "" : html::table(rows);
}

std::string parts_table(const std::vector<TriedPart>& parts) {
  if (parts.empty()) return "";
  const std::string& metric = parts.front().alone.metric;
  std::vector<std::vector<std::string>> rows{
      {"Part", metric + " alone", metric + " of the blend so far", "Share kept"}};
  for (const TriedPart& part : parts) {
    rows.push_back({part.name, html::number(part.alone.value), html::number(part.blended.value),
                    part.share > 0 ? html::percent(fraction_of(part, parts)) : ""});
  }
  return html::paragraph(
             "Each part was offered to the blend in turn, and scored on held-out rows.") +
         html::table(rows);
}

// Draws a chart for each metric, with a line for each run and set.
std::string learning_curves(const std::vector<LearningCurve>& curves, const char* unit) {
  std::vector<Chart> charts;
  for (const LearningCurve& curve : curves) {
    for (size_t index = 0; !curve.steps.empty() && index < curve.steps.front().size(); ++index) {
      const Score& first = curve.steps.front()[index];
      auto chart = std::ranges::find(charts, first.metric, &Chart::y_label);
      if (chart == charts.end())
        chart = charts.insert(
            chart, {fmt::format("{} by {}", first.metric, unit), unit, first.metric, {}, true});
      Series& line = chart->series.emplace_back(
          Series{{}, curve.title.empty() ? first.set : curve.title + ", " + first.set});
      for (size_t step = 0; step < curve.steps.size() && index < curve.steps[step].size(); ++step)
        line.points.push_back({static_cast<double>(step + 1), curve.steps[step][index].value});
    }
  }
  std::string drawn;
  for (const Chart& chart : charts) drawn += chart.draw();
  return drawn;
}

std::string largest(Fractions fractions, std::string_view meaning) {
  std::erase_if(fractions, [](const auto& bar) { return !(bar.second > 0); });
  std::ranges::stable_sort(fractions, std::greater(), &Fractions::value_type::second);
  fractions.resize(std::min(fractions.size(), kMostBars));
  return fractions.empty() ? "" : html::paragraph(meaning) + html::bars(fractions);
}

std::string importances(const ModelState& model, const std::vector<double>& gains,
                        const std::vector<ColumnSummary>& columns) {
  Fractions fractions;
  if (model.net) {
    for (const ColumnSummary& column : columns)
      fractions.emplace_back(column.name, column.explains.value_or(0));
    return largest(fractions,
                   "The share of the target's variance that each column explains alone, whatever "
                   "the net made of it.");
  }
  const double total = std::accumulate(gains.begin(), gains.end(), 0.0);
  for (size_t feature = 0; feature < gains.size(); ++feature)
    fractions.emplace_back(model.schema.features[feature].name, gains[feature] / total);
  return largest(fractions, "Each feature's share of the gain of all splits.");
}

std::string data_table(const ModelState& model, const std::vector<size_t>& features,
                       const std::vector<ColumnSummary>& columns) {
  std::vector<std::vector<std::string>> rows{{"Column", "Type"}};
  if (!columns.empty())
    rows.front().insert(rows.front().end(), {"Missing", "Values", "Explains alone"});
  for (size_t index = 0; index < features.size(); ++index) {
    const Field& field = model.schema.features[features[index]];
    std::vector<std::string>& row =
        rows.emplace_back(std::vector{field.name, std::string(field_type_name(field.type))});
    if (columns.empty()) continue;
    const ColumnSummary& column = columns[index];
    row.insert(row.end(), {std::to_string(column.missing), column.values,
                           column.explains ? html::percent(*column.explains) : ""});
  }
  const size_t hidden = model.schema.features.size() - features.size();
  return html::table(rows) +
         (hidden > 0 ? html::paragraph(fmt::format("And {} more.", hidden)) : "");
}

std::string leak_warnings(const Context& context, const std::vector<ColumnSummary>& columns) {
  std::string warnings;
  for (const ColumnSummary& column : columns) {
    if (column.explains.value_or(0) < kLeakFraction) continue;
    const std::string text = fmt::format(
        "column {} may leak the target: alone it explains {} of it. If it is not known at the time "
        "of prediction, drop it",
        quote(column.name), html::percent(*column.explains));
    note(context, text);
    warnings += html::paragraph("The " + text + ".", "warning");
  }
  return warnings;
}

std::string predictions(const Context& context, const ModelState& model, const FitRecord& record,
                        const FitTables& tables) {
  if (record.held_out) {
    return html::paragraph(fmt::format("On {} that the trial runs held out.",
                                       count_of(record.held_out->targets.rows(), "row"))) +
           plot_predictions(model, record.held_out->targets, record.held_out->raw);
  }
  if (tables.training == nullptr) return "";
  const size_t set = first_unseen_set(record.seen_sets);
  const bool is_new = set < tables.validation.size();
  const Table& table = is_new ? tables.validation[set] : *tables.training;
  if (model.schema.target.type == FieldType::kImage)
    return plot_reconstructions(context, model, table);
  const LabelledSample sample =
      read_labelled(Context(1), model, table, tables.options, kSampleRows);
  Buffer<double> raw = raw_scores(context, model, table, sample.rows, sample.set_aside);
  add_offsets(sample.targets, raw);
  return html::paragraph(
             is_new ? fmt::format("On {}.", count_of(sample.rows.size(), "validation row"))
                    : fmt::format(
                          "On {}, so they flatter the model. A validation set gives honest plots.",
                          count_of(sample.rows.size(), "training row"))) +
         plot_predictions(model, sample.targets, raw);
}

std::string options_list(const FitSpec& options) {
  std::vector<std::string> items;
  for (const auto& [name, value] : options_as_text(options))
    items.push_back(fmt::format("{}={}", name, value));
  return items.empty() ? "" : html::paragraph(join(items, ", "));
}

}  // namespace

std::string summarise(const Context& context, const Model& model, const FitRecord& record,
                      const FitTables& tables) {
  const ModelState& state = state_of(model);
  const std::vector<double> gains = state.net ? std::vector<double>(state.schema.features.size())
                                              : model.importances(Importance::kGain);
  const std::vector<size_t> features = positions_of_largest(gains, kMostColumns);
  std::vector<ColumnSummary> columns;
  if (tables.training != nullptr) {
    // A context of its own keeps quiet about rows that the fit has already said it left out.
    const LabelledSample sample =
        state.schema.target.type == FieldType::kImage
            ? LabelledSample()
            : read_labelled(Context(1), state, *tables.training, tables.options, kSampleRows);
    columns = summarise_columns(context, state, *tables.training, features, sample);
  }
  return html::fragment(
      overview(state, record) + leak_warnings(context, columns) +
      html::section("Scores", scores_table(record.scores)) +
      html::section("What was tried", parts_table(record.parts)) +
      html::section("Learning curves",
                    learning_curves(record.curves, state.net ? "epoch" : "round")) +
      html::section("Predictions", predictions(context, state, record, tables)) +
      html::section("Importances", importances(state, gains, columns)) +
      html::section("Data", data_table(state, features, columns)) +
      html::section("Options", options_list(state.options)));
}

void write_report(const std::string& path, const Model& model, const std::string& summary) {
  write_file(path, html::page(title_of(state_of(model)), summary));
}

}  // namespace gradfold
