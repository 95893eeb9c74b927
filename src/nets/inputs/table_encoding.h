// How a table's columns become a net's inputs: first the standardised numbers, if there are any,
// and then a list of indices for each category and each bag. An image is the only input of its net.
#pragma once

#include <span>
#include <vector>

#include "nets/graph/network.h"
#include "nets/inputs/image_encoding.h"
#include "table/bags.h"

namespace gradfold {

inline constexpr double kMostDeviations = 32;  // a number further from the mean is clipped

struct TableEncoding {
  // Each vector is by feature. A number becomes (value − mean) × scale, or 0 if it is missing.
  std::vector<double> means;
  std::vector<double> scales;
  std::vector<uint8_t> flags_missing;  // a second input is then 1 where it is missing

  size_t numbers(const Schema& schema) const;
  // Throws unless `net` takes exactly the inputs that this encoding makes.
  void check(const Schema& schema, const Blueprint& net) const;
  // Writes a feature's one or two inputs, and returns the place after them.
  float* encode(size_t feature, double value, float* out) const;
};

inline bool is_image(const Schema& schema) {
  return schema.features.size() == 1 && schema.features.front().type == FieldType::kImage;
}

inline bool is_embedded(const Field& field) {
  return field.is_categorical() || field.type == FieldType::kBag;
}

// Returns a category's embedding row. The last row is for what is missing, rare or unseen.
inline uint32_t category_row(const Field& field, double code) {
  const auto known = static_cast<double>(field.labels.size());
  return static_cast<uint32_t>(code >= 0 && code < known ? code : known);
}

// Sets the schema's features from the training rows. The graph has a table or an image layer.
TableEncoding learn_encoding(const Context& context, const Table& table,
                             std::span<const FeatureColumn> features, const RowSet& rows,
                             const GraphSpec& graph, const std::string& bag_separator,
                             Schema& schema);

// Whether some of the graph's sizes come from the data that it will train on.
bool waits_for_data(const GraphSpec& graph);

// Returns the graph with plain layers in place of its table layer.
GraphSpec expand_table_layer(GraphSpec graph, const Schema& schema, const TableEncoding& encoding);

// Returns the graph with `shape` for its image layer. Throws if that layer has another shape.
GraphSpec with_image_shape(GraphSpec graph, Shape shape);

struct EncodedTable {
  EncodedTable() = default;
  // The columns `set_aside` hold no feature.
  EncodedTable(const Context& context, const Table& table, const Schema& schema,
               const TableEncoding& encoding, const RowSet& chosen,
               const std::vector<size_t>& set_aside);

  // Becomes a copy of some rows of `from`.
  void gather(const Context& context, const EncodedTable& from, std::span<const uint32_t> chosen);
  static size_t rows_per_task(size_t width) { return ceil_div(8192, width + 1); }
  void point(Feeds& feeds) const;

  size_t rows = 0;
  size_t width = 0;
  Buffer<float> numbers;  // (rows, width)
  std::vector<IndexLists> lists;
  std::optional<EncodedImages> images;  // these become numbers only as they are gathered
};

// Returns the net's outputs, as (rows, outputs).
std::vector<float> predict(const Context& context, const Network& network,
                           const EncodedTable& table);

}  // namespace gradfold
