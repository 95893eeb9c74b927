// Lets a net that is trained further learn categories that it has not met.
#include <algorithm>
#include <cmath>

#include "dataset/description.h"
#include "table/bags.h"
#include "table/label_matcher.h"
#include "table/table_access.h"
#include "train/nets/net_run.h"

namespace gradfold {
namespace {

constexpr size_t kFewestUses = 2;  // as in a table layer by default

std::vector<std::string> new_labels(const Field& field, const Column& column, const RowSet& rows) {
  if (field.type == FieldType::kBag)
    return unknown_among(field.labels,
                         infer_bag(column, rows, field.separator, kFewestUses).labels);
  // Numbers in a column that the net knows as text are an error when read, and not new categories.
  const auto is_text = [](const std::string& label) { return std::isnan(label_value(label)); };
  if (!column.has_labels() && std::ranges::all_of(field.labels, is_text)) return {};
  return unknown_among(field.labels,
                       commonest_labels(count_labels(column, rows), kFewestUses, SIZE_MAX));
}

// The graph's `indices` layers stand for the schema's embedded features, in order.
void resize_lists(GraphSpec& graph, const Schema& schema) {
  auto field = schema.features.begin();
  for (LayerSpec& layer : graph.layers) {
    if (layer.type != "indices") continue;
    field = std::find_if(field, schema.features.end(), is_embedded);
    if (field != schema.features.end())
      layer.settings["size"] = std::to_string(field++->labels.size() + 1);
  }
}

// Returns an embedding table of (labels + 1, width), with its last row repeated `added` more times.
std::vector<float> with_rows(const Parameter& table, size_t added) {
  std::vector<float> values = table.get();
  const auto width = static_cast<ptrdiff_t>(table.size() / table.shape.front());
  const std::vector<float> unknown(values.end() - width, values.end());
  for (size_t row = 0; row < added; ++row)
    values.insert(values.end(), unknown.begin(), unknown.end());
  return values;
}

}  // namespace

NetRecipe with_new_labels(NetRecipe recipe, const LabelledRows& training) {
  if (!recipe.start) return recipe;
  const ModelState& start = state_of(*recipe.start);
  const Table& table = *training.table;
  const std::vector<size_t> columns =
      match_columns(start.schema, table.names(), describe_table(table), training.columns.indices());
  ModelParts parts = static_cast<const ModelParts&>(start);
  bool gained = false;
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    Field& field = parts.schema.features[feature];
    if (!is_embedded(field)) continue;
    const auto added = new_labels(field, column_at(table, columns[feature]), training.rows);
    field.labels.insert(field.labels.end(), added.begin(), added.end());
    gained = gained || !added.empty();
  }
  if (!gained) return recipe;

  if (recipe.graph.find_type("table") != nullptr)
    recipe.graph = expand_table_layer(recipe.graph, start.schema, start.net->reading.table.value());
  resize_lists(recipe.graph, parts.schema);
  GraphSpec graph = start.net->graph;
  resize_lists(graph, parts.schema);
  const auto net = std::make_shared<NetModel>(std::move(graph));
  net->reading = start.net->reading;
  for (size_t index = 0; index < net->network.parameters.size(); ++index) {
    const Parameter& old = start.net->network.parameters[index];
    Parameter& grown = net->network.parameters[index];
    grown.set(with_rows(old, grown.shape.front() - old.shape.front()));
  }
  net->network.repack();
  parts.net = net;
  recipe.start = make_model(std::move(parts));
  return recipe;
}

}  // namespace gradfold
