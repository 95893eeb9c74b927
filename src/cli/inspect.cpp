#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/positions.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/text.h"
#include "interchange/foreign.h"
#include "io/images/image_reader.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "nets/graph/image_settings.h"
#include "table/dates.h"
#include "table/table_access.h"

namespace gradfold::cli {
namespace {

constexpr size_t kExamples = 3;

Json describe_tensors(const Blueprint& net) {
  Json tensors = Json::array();
  for (const Parameter& parameter : net.parameters)
    tensors.push_back({{"tensor", parameter.name}, {"shape", parameter.shape}});
  return tensors;
}

Json describe_feature(const Field& feature) {
  return {{"name", feature.name},
          {"type", field_type_name(feature.type)},
          {"categories", feature.labels.size()}};
}

Json describe_net(Json result, const ModelState& model) {
  size_t weights = 0;
  for (const Parameter& parameter : model.net->network.parameters) weights += parameter.size();
  result["weights"] = weights;
  result["options"] = options_as_text(model.options);
  for (const Field& feature : model.schema.features)
    result["features"].push_back(describe_feature(feature));
  result["tensors"] = describe_tensors(model.net->network);
  result["graph"] = print_graph(model.net->graph);
  return result;
}

// A net that reads a table or images has no sizes until it meets them.
Json describe_graph(const GraphSpec& graph) {
  Json result{{"kind", "network file"},
              {"layers", graph.layers.size()},
              {"options", options_as_text(graph.options)}};
  if (!graph.layers.empty() && waits_for_data(graph)) return result;
  result["tensors"] = describe_tensors(Blueprint(graph));
  return result;
}

Json describe_model(const std::string& path) {
  const std::string bytes = read_file(path);
  const Model whole = parse_model(bytes, path);
  const ModelState& model = state_of(whole);
  Json result{{"kind", model.net ? "network" : "boosted trees"},
              {"format_version", format_version_of(bytes)},
              {"target", model.schema.target.name}};
  if (!model.schema.target.labels.empty()) result["classes"] = model.schema.target.labels;
  if (model.net) return describe_net(std::move(result), model);
  const std::vector<Field>& features = model.schema.features;
  const std::vector<double> gains = whole.importances(Importance::kGain);
  const std::vector<double> splits = whole.importances(Importance::kSplits);
  const double total_gain = std::accumulate(gains.begin(), gains.end(), 0.0);
  size_t leaves = 0;
  int64_t smallest_leaf = INT64_MAX;
  for (const Tree& tree : model.forest.trees) {
    leaves += tree.leaves.size();
    for (const Leaf& leaf : tree.leaves) smallest_leaf = std::min(smallest_leaf, leaf.rows);
  }
  if (!model.schema.targets.empty()) result["target"] = model.schema.targets;
  for (const Derived& derived : model.schema.derived) {
    const std::string name =
        fmt::format("{} of {}", Derived::kNames[static_cast<size_t>(derived.kind)],
                    features[derived.source].name);
    if (!result.contains("derived") || result["derived"].back() != name)
      result["derived"].push_back(name);
  }
  if (!model.schema.offsets.empty()) result["init_score"] = model.schema.offsets;
  result["trees"] = model.forest.trees.size();
  result["leaves"] = leaves;
  if (!model.blend_nets.empty()) result["nets"] = model.blend_nets.size();
  if (leaves > 0 && smallest_leaf > 0) result["fewest_rows_in_a_leaf"] = smallest_leaf;
  result["options"] = options_as_text(model.options);
  for (size_t index = 0; index < features.size(); ++index) {
    Json& feature = result["features"].emplace_back(describe_feature(features[index]));
    feature["splits"] = static_cast<size_t>(splits[index]);
    feature["gain_share"] = total_gain > 0 ? gains[index] / total_gain : 0;
  }
  return result;
}

Json describe_column(const Column& column) {
  const auto opaque = [&](const char* type, const Json& examples) {
    return Json{{"name", column.name()}, {"type", type}, {"missing", 0}, {"examples", examples}};
  };
  if (const Images* images = column.images())
    return opaque("image", Json::array({describe(images->shape)}));
  if (column.type() == ColumnType::kList) return opaque("list", Json::array());
  if (column.type() == ColumnType::kUnreadable) return opaque("unreadable", Json::array());
  std::vector<double> values(column.rows());
  column.read(0, values);
  const size_t missing = std::erase_if(values, [](double value) { return std::isnan(value); });
  std::vector<double> distinct;
  std::vector<std::string> examples;
  for (size_t row = 0; row < values.size() && distinct.size() < kExamples; ++row) {
    if (std::find(distinct.begin(), distinct.end(), values[row]) != distinct.end()) continue;
    distinct.push_back(values[row]);
    examples.push_back(column.type() == ColumnType::kTimestamp ? format_timestamp(values[row])
                                                               : column.text_of(values[row]));
  }
  return {{"name", column.name()},
          {"type", field_type_name(infer_field(column, RowSet(column.rows())).type)},
          {"missing", missing},
          {"examples", examples}};
}

Json describe_dialect(const TextTable& text) {
  if (text.csv() == nullptr) return {{"format", "LibSVM"}, {"encoding", text.encoding()}};
  const CsvLayout& layout = text.csv()->layout();
  if (layout.csv.is_sheet()) {
    return {{"sheet", layout.csv.path},
            {"header", layout.has_header},
            {"skipped_rows", layout.csv.line_of(layout.start) - 1}};
  }
  const auto spell = [](char mark) {
    return mark == '\t' ? "tab" : mark == 0 ? "none" : std::string(1, mark);
  };
  return {{"separator", spell(layout.csv.dialect.separator)},
          {"quote", spell(layout.csv.dialect.quote)},
          {"decimal", spell(text.csv()->decimal())},
          {"encoding", text.encoding()},
          {"header", layout.has_header},
          {"skipped_lines", layout.csv.line_of(layout.start) - 1}};
}

Json describe_data(const Input& input, const FitSpec& options) {
  const Table& table = input.table;
  const std::vector<std::string> names = table.names();
  std::vector<bool> dropped(names.size());
  for (const std::string& name : *options.columns.drop)
    dropped[require_name(names, name, "drop")] = true;
  Json result{{"kind", "table"}, {"rows", table.rows()}};
  if (input.text) result.update(describe_dialect(*input.text));
  result["columns"] = Json::array();
  for (size_t column = 0; column < names.size(); ++column) {
    if (!dropped[column]) result["columns"].push_back(describe_column(column_at(table, column)));
  }
  return result;
}

std::string as_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.4f}", value.get<double>());
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items())
    items.push_back((value.is_object() ? key + "=" : "") + as_text(item));
  return join(items, ", ");
}

// Lays out an array of objects as aligned columns.
std::string as_grid(const Json& rows) {
  std::vector<std::string> lines(rows.size() + 1);
  for (const auto& [key, unused] : rows.front().items()) {
    std::vector<std::string> texts{key};
    for (const Json& row : rows) texts.push_back(as_text(row.at(key)));
    size_t width = 0;
    for (const std::string& text : texts) width = std::max(width, text.size());
    for (size_t line = 0; line < lines.size(); ++line)
      lines[line] += fmt::format("{:<{}}  ", texts[line], width);
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return "\n" + join(lines, "\n") + "\n";
}

Json describe_file(const Context& context, const Request& request) {
  const std::vector<std::string>& files = request.files;
  const std::string& path = files.front();
  if (looks_like_model(peek_file(path))) return describe_model(only_file(files));
  if (path.ends_with(".toml")) return describe_graph(load_graph(only_file(files)));
  if (request.options.sources.net.is_set() || holds_positions(path))
    return describe_positions(context, request);
  return describe_data(Input(context, request, files, {request.options}), request.options);
}

}  // namespace

void inspect_command(Context& context, const Request& request) {
  if (const auto preset = find_preset(request.files.front());
      preset && peek_file(request.files.front()).empty())
    return request.json ? print_json({{"kind", "preset"}, {"graph", *preset}}) : print(*preset);
  const Json description = describe_file(context, request);
  if (request.json) return print_json(description);
  for (const auto& [key, value] : description.items()) {
    const bool grid = value.is_array() && !value.empty() && value.front().is_object();
    print(grid ? as_grid(value) : fmt::format("{}: {}\n", key, as_text(value)));
  }
}

}  // namespace gradfold::cli
