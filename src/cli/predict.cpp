#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/positions.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "model/explanation.h"
#include "model/model_state.h"
#include "model/offsets.h"
#include "table/table_access.h"
#include "trees/forest/explain.h"

namespace gradfold::cli {
namespace {

// A spreadsheet would run text that starts like a formula, so such text gets an apostrophe first.
std::string csv_field(std::string_view text) {
  const std::string_view start =
      text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (start.size() > 1 && start.find_first_of("=+-@") == 0 && !parse_number(start) &&
      !parse_number(start, ','))
    return csv_field("'" + std::string(text));
  if (text.find_first_of(",\"\r\n") == std::string_view::npos && trim(text) == text)
    return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

struct TextColumn {
  std::string name;
  std::vector<std::string> values;
};

// `values` are (rows, width). If there are classes, each row is written with its likeliest one.
struct Predictions {
  std::vector<double> values;
  size_t width = 0;
  std::vector<std::string> classes;
  std::vector<TextColumn> texts = {};  // the pictures' files, and the columns that are kept
  std::vector<std::string> score_names = {};
  std::vector<std::string> extra_names = {};
  std::vector<double> extras = {};  // (rows, extra_names): SHAP values, leaves or intervals

  size_t rows() const { return values.size() / width; }
  std::span<const double> row(size_t index) const { return {&values[index * width], width}; }
  std::span<const double> extras_of(size_t index) const {
    return std::span(extras).subspan(index * extra_names.size(), extra_names.size());
  }
  size_t likeliest(size_t index) const {
    const std::span<const double> probabilities = row(index);
    return std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin();
  }

  std::vector<std::string> header() const {
    std::vector<std::string> names;
    if (!classes.empty() || width == 1) names.emplace_back("prediction");
    for (size_t k = 0; k < width && width > 1; ++k) {
      names.push_back(classes.empty() ? "prediction_" + score_names[k] : "p_" + classes[k]);
    }
    names.insert(names.end(), extra_names.begin(), extra_names.end());
    for (const TextColumn& column : texts) {
      const bool taken = std::ranges::count(names, column.name) > 0;
      names.push_back(taken ? "input_" + column.name : column.name);
    }
    return names;
  }
};

void write_csv(const Context& context, const Predictions& predictions,
               const std::function<void(std::string_view)>& write) {
  std::vector<std::string> header = predictions.header();
  std::vector<std::string> classes = predictions.classes;
  for (std::string& name : header) name = csv_field(name);
  for (std::string& label : classes) label = csv_field(label);
  write(join(header, ",") + "\n");

  constexpr size_t kSliceValues = 1 << 18;
  const size_t slice_rows = std::clamp<size_t>(kSliceValues / header.size(), 1, 4096);
  std::vector<std::string> texts(size_t{4} * context.threads());
  for (size_t first = 0; first < predictions.rows(); first += texts.size() * slice_rows) {
    const size_t count = std::min(predictions.rows() - first, texts.size() * slice_rows);
    for_each_slice(context, count, slice_rows, [&](Range slice, size_t) {
      fmt::memory_buffer text;
      for (size_t row = first + slice.begin; row < first + slice.end; ++row) {
        if (!classes.empty())
          fmt::format_to(std::back_inserter(text), "{},", classes[predictions.likeliest(row)]);
        for (const auto values : {predictions.row(row), predictions.extras_of(row)}) {
          for (const double value : values) fmt::format_to(std::back_inserter(text), "{},", value);
        }
        for (const TextColumn& column : predictions.texts)
          fmt::format_to(std::back_inserter(text), "{},", csv_field(column.values[row]));
        text[text.size() - 1] = '\n';
      }
      texts[slice.begin / slice_rows].assign(text.data(), text.size());
    });
    for (size_t slice = 0; slice < ceil_div(count, slice_rows); ++slice) write(texts[slice]);
  }
}

// An object with an array for each column that the CSV would have.
Json to_json(const Predictions& predictions) {
  const std::vector<std::string> header = predictions.header();
  std::vector<Json> columns(header.size(), Json::array());
  for (size_t row = 0; row < predictions.rows(); ++row) {
    auto column = columns.begin();
    if (!predictions.classes.empty())
      (column++)->push_back(predictions.classes[predictions.likeliest(row)]);
    for (const double value : predictions.row(row)) (column++)->push_back(value);
    for (const double value : predictions.extras_of(row)) (column++)->push_back(value);
    for (const TextColumn& text : predictions.texts) (column++)->push_back(text.values[row]);
  }
  Json named;
  for (size_t column = 0; column < header.size(); ++column)
    named[header[column]] = std::move(columns[column]);
  return named;
}

std::vector<std::string> name_scores(const Model& model) {
  const ModelState& state = state_of(model);
  std::vector<std::string> names =
      state.schema.targets.empty() ? model.classes() : state.schema.targets;
  if (state.link.kind == Link::Kind::kSorted) names = *state.options.loss.alpha;
  if (names.size() == state.scores()) return names;
  names.clear();
  for (size_t k = 0; k < state.scores(); ++k) names.push_back(std::to_string(k));
  return names;
}

// Most features of a LibSVM file are in no tree, so for such a file those get no column.
std::vector<uint32_t> features_to_explain(const Model& model, const Table& table) {
  return usual_target(table).empty() ? all_features(model) : features_in_use(model);
}

void add_explanation(const Context& context, const Model& model, const Table& table,
                     Predictions& predictions) {
  const std::vector<std::string> names = model.feature_names();
  const std::vector<uint32_t> features = features_to_explain(model, table);
  for (const std::string& output : predictions.score_names) {
    const std::string suffix = predictions.score_names.size() > 1 ? "_" + output : "";
    for (const uint32_t feature : features)
      predictions.extra_names.push_back("shap_" + names[feature] + suffix);
    predictions.extra_names.push_back("base_value" + suffix);
  }
  predictions.extras.resize(table.rows() * predictions.extra_names.size());
  explain_into(context, model, table, features, predictions.extras.data());
}

void add_interactions(const Context& context, const Model& model, const Table& table,
                      Predictions& predictions) {
  const std::vector<std::string> names = model.feature_names();
  const std::vector<uint32_t> features = features_to_explain(model, table);
  std::vector<double>& values = predictions.extras;
  values.resize(table.rows() * interactions_in_a_row(model, table.rows(), features.size()));
  explain_interactions_into(context, model, table, features, values.data());
  for (const std::string& output : predictions.score_names) {
    const std::string suffix = predictions.score_names.size() > 1 ? "_" + output : "";
    for (const uint32_t first : features) {
      for (const uint32_t second : features)
        predictions.extra_names.push_back(
            fmt::format("shap_{}:{}{}", names[first], names[second], suffix));
    }
    predictions.extra_names.push_back("base_value" + suffix);
  }
  // The base value interacts with no feature, so the rest of its row and column is left out.
  const size_t width = features.size() + 1;
  size_t kept = 0;
  for (size_t line = 0; line < values.size() / width; ++line) {
    const bool is_base = line % width == width - 1;
    for (size_t column = is_base ? width - 1 : 0; column < (is_base ? width : width - 1); ++column)
      values[kept++] = values[line * width + column];
  }
  values.resize(kept);
}

void add_leaves(const Context& context, const Model& model, const Table& table,
                Predictions& predictions) {
  const std::vector<int32_t> leaves = model.leaves(context, table);
  predictions.extras.assign(leaves.begin(), leaves.end());
  const size_t trees = distinct_trees(state_of(model).forest).size();
  for (size_t tree = 0; tree < trees; ++tree)
    predictions.extra_names.push_back(fmt::format("leaf_{}", tree));
}

std::vector<TextColumn> kept_columns(const Input& input, const std::vector<std::string>& names) {
  std::vector<TextColumn> kept;
  const Images* images = column_at(input.table, 0).images();
  if (images != nullptr && !images->files.empty()) kept.push_back({"file", images->files});
  if (names.empty()) return kept;
  const CsvReader* csv = input.text ? input.text->csv() : nullptr;
  const Table table = csv != nullptr ? csv->read_verbatim(names, "keep") : input.table;
  for (const std::string& name : names) {
    const Column& column = column_at(table, require_name(table.names(), name, "keep"));
    if (column.images() != nullptr) fail_usage("keep: images cannot be written as text");
    kept.push_back({column.name(), column.texts()});
  }
  return kept;
}

Predictions predict_file(const Context& context, const Model& model, const Request& request) {
  if (is_chess_net(model) && !request.keep.empty()) fail_usage("--keep is for tables");
  if (is_chess_net(model)) return {predict_position_file(context, model, request), 1, {}};
  if (request.quantised) fail_usage("--quantised is for chess nets");
  Input input(context, request, request.files, {request.options, &state_of(model).schema});
  std::vector<TextColumn> kept = kept_columns(input, request.keep);
  input.text.reset();
  const Table& table = input.table;
  const Output output = request.raw ? Output::kRaw : Output::kValue;
  Predictions predictions{model.predict(context, table, output), model.outputs(output),
                          request.raw ? std::vector<std::string>() : model.classes(),
                          std::move(kept), name_scores(model)};
  if (request.explain) add_explanation(context, model, table, predictions);
  if (request.interactions) add_interactions(context, model, table, predictions);
  if (request.leaves) add_leaves(context, model, table, predictions);
  if (request.interval) {
    predictions.extra_names = {"lower", "upper"};
    predictions.extras = state_of(model).errors.intervals(predictions.values, *request.interval);
  }
  return predictions;
}

}  // namespace

void predict_command(Context& context, const Request& request) {
  const Model model = with_offsets(load(request.model), request.options);
  if ((request.explain || request.interactions || request.leaves || request.interval) &&
      state_of(model).net)
    fail_usage(
        "--interval, --interactions, --explain and --leaves are for trees, and this is a network");
  if (state_of(model).schema.target.type == FieldType::kImage)
    return predict_images(context, model, request);
  const Predictions predictions = predict_file(context, model, request);
  if (!request.output.empty()) {
    OutputFile file(request.output);
    write_csv(context, predictions, [&](std::string_view text) { file.write(text); });
    file.commit();
  } else if (!request.json) {
    write_csv(context, predictions, print);
  }
  if (!request.json) return;
  Json result{{"rows", predictions.rows()}};
  if (request.output.empty()) result["predictions"] = to_json(predictions);
  print_json(std::move(result), &request.stopwatch);
}

}  // namespace gradfold::cli
