#include "nets/inputs/table_encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/text.h"
#include "nets/graph/image_settings.h"
#include "table/field_reader.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr double kLargestCounted = 1e150;  // its square is finite

struct TableSettings {
  explicit TableSettings(const LayerSpec& layer) try {
    SettingReader settings(layer.settings);
    embedding_size = settings.count("embedding_size", 1, 65536, 16);
    bag_size = settings.count("bag_size", 1, 65536, 32);
    min_count = settings.count("min_count", 1, INT32_MAX, 2);
    reducer = settings.text("reducer", "mean");
    settings.refuse_unknown();
    if (!layer.inputs.empty()) fail("it takes no input");
  } catch (const Error& error) {
    fail("layer {}: {}", quote(layer.name), error.what());
  }

  size_t embedding_size;
  size_t bag_size;
  size_t min_count;
  std::string reducer;
};

void measure_numbers(std::vector<double> values, size_t feature, TableEncoding& encoding) {
  encoding.flags_missing[feature] =
      std::erase_if(values, [](double value) { return std::isnan(value); }) > 0 ? 1 : 0;
  std::erase_if(values, [](double value) { return std::fabs(value) > kLargestCounted; });
  if (values.empty()) return;
  const auto [mean, deviation] = moments_of(values);
  encoding.means[feature] = mean;
  // A column that never varied has taught the net nothing, so it stays at 0.
  encoding.scales[feature] =
      deviation > 1e-14 * std::fabs(mean) && deviation > 1e-150 ? 1 / deviation : 0;
}

TableEncoding learn_image(const Context& context, const Table& table,
                          std::span<const FeatureColumn> features, const RowSet& rows,
                          Schema& schema) {
  const size_t column = features.front().index;
  if (features.size() > 1)
    fail_usage("an image net takes one column of images, but there is also {}; drop it",
               quote(column_at(table, features[1].index).name()));
  schema.features = {infer_field(column_at(table, column), rows)};
  const PixelStatistics pixels =
      EncodedImages(context, table, column, schema.features.front(), rows).measure(context);
  return {{pixels.mean}, {pixels.deviation > 1e-30 ? 1 / pixels.deviation : 1}, {0}};
}

}  // namespace

size_t TableEncoding::numbers(const Schema& schema) const {
  if (is_image(schema)) return schema.features.front().shape.size();
  size_t count = 0;
  for (size_t feature = 0; feature < schema.features.size(); ++feature)
    count += is_embedded(schema.features[feature]) ? 0 : flags_missing[feature] != 0 ? 2 : 1;
  return count;
}

void TableEncoding::check(const Schema& schema, const Blueprint& net) const {
  const size_t features = schema.features.size();
  if (features == 0 || means.size() != features || scales.size() != features ||
      flags_missing.size() != features)
    fail("the net's column statistics do not fit its {}", count_of(features, "feature"));
  std::vector<std::pair<size_t, size_t>> wanted;  // the size of numbers, and the range of lists
  if (numbers(schema) > 0) wanted.emplace_back(numbers(schema), 0);
  for (const Field& field : schema.features) {
    if (is_embedded(field)) wanted.emplace_back(0, field.labels.size() + 1);
  }
  const auto fits = [](const InputSpec& input, std::pair<size_t, size_t> sizes) {
    return std::pair(input.shape.size(), input.range) == sizes && !input.weighted && !input.single;
  };
  if (!std::equal(net.inputs.begin(), net.inputs.end(), wanted.begin(), wanted.end(), fits) ||
      (is_image(schema) && net.inputs.front().shape != schema.features.front().shape))
    fail("a net that reads a table has one table or image layer, and no other input");
}

float* TableEncoding::encode(size_t feature, double value, float* out) const {
  const double standard = (value - means[feature]) * scales[feature];
  *out++ = std::isnan(standard)
               ? 0
               : static_cast<float>(std::clamp(standard, -kMostDeviations, kMostDeviations));
  if (flags_missing[feature] != 0) *out++ = std::isnan(value) ? 1 : 0;
  return out;
}

TableEncoding learn_encoding(const Context& context, const Table& table,
                             std::span<const FeatureColumn> features, const RowSet& rows,
                             const GraphSpec& graph, const std::string& bag_separator,
                             Schema& schema) {
  if (graph.find_type("table") == nullptr)
    return learn_image(context, table, features, rows, schema);
  const size_t min_count = TableSettings(*graph.find_type("table")).min_count;
  const size_t count = features.size();
  TableEncoding encoding{std::vector<double>(count), std::vector<double>(count),
                         std::vector<uint8_t>(count)};
  schema.features.resize(count);
  for_each_task(context, count, [&](size_t feature, size_t) {
    const Column& column = column_at(table, features[feature].index);
    Field& field = schema.features[feature];
    if (features[feature].bag || column.type() == ColumnType::kList) {
      field = infer_bag(column, rows, bag_separator, min_count);
      field.notation = column.traits.notation;
      return;
    }
    field = features[feature].categorical ? Field{column.name(), FieldType::kCategory}
                                          : infer_field(column, rows);
    field.notation = column.traits.notation;
    if (field.is_categorical()) {
      for (auto& [label, uses] : count_labels(column, rows)) {
        if (uses >= min_count) field.labels.push_back(std::move(label));
      }
      return;
    }
    std::vector<double> values(rows.size());
    FieldReader(table, features[feature].index, field).read(rows, 0, values);
    measure_numbers(std::move(values), feature, encoding);
  });
  return encoding;
}

bool waits_for_data(const GraphSpec& graph) {
  const LayerSpec* image = graph.find_image_input();
  return graph.find_type("table") != nullptr ||
         (image != nullptr && !image->settings.contains("shape"));
}

GraphSpec expand_table_layer(GraphSpec graph, const Schema& schema, const TableEncoding& encoding) {
  const auto place = graph.layers.begin() + (graph.find_type("table") - graph.layers.data());
  const TableSettings settings(*place);
  const auto sized = [](size_t size) { return SettingTexts{{"size", std::to_string(size)}}; };
  std::vector<LayerSpec> parts;
  LayerSpec whole{place->name, "concat"};
  if (encoding.numbers(schema) > 0) {
    parts.push_back({whole.name + "-numbers", "input", {}, sized(encoding.numbers(schema))});
    whole.inputs.push_back(parts.back().name);
  }
  for (size_t feature = 0; feature < schema.features.size(); ++feature) {
    const Field& field = schema.features[feature];
    if (!is_embedded(field)) continue;
    const size_t rows = field.labels.size() + 1;
    const std::string name = fmt::format("{}-{}", whole.name, feature);
    parts.push_back({name + "-rows", "indices", {}, sized(rows)});
    const bool is_bag = !field.is_categorical();
    const size_t width = is_bag ? settings.bag_size : std::min(rows, settings.embedding_size);
    parts.push_back({name, is_bag ? "bag" : "sparse", {}, sized(width)});
    parts.back().settings[is_bag ? "reducer" : "bias"] = is_bag ? settings.reducer : "false";
    whole.inputs.push_back(name);
  }
  *place = std::move(whole);
  graph.layers.insert(place, parts.begin(), parts.end());
  return graph;
}

GraphSpec with_image_shape(GraphSpec graph, Shape shape) {
  for (LayerSpec& layer : graph.layers) {
    if (!layer.takes_images()) continue;
    layer.settings.emplace("shape",
                           fmt::format("{},{},{}", shape.channels, shape.height, shape.width));
    SettingReader settings(layer.settings);
    if (read_shape(settings) != shape)
      fail("layer {}: its shape is {}, but the images are {}; leave the shape out",
           quote(layer.name), describe(read_shape(settings)), describe(shape));
  }
  return graph;
}

EncodedTable::EncodedTable(const Context& context, const Table& table, const Schema& schema,
                           const TableEncoding& encoding, const RowSet& chosen,
                           const std::vector<size_t>& set_aside)
    : rows(chosen.size()), width(encoding.numbers(schema)) {
  const std::vector<size_t> columns =
      match_columns(schema, table.names(), describe_table(table), set_aside);
  if (is_image(schema)) {
    images.emplace(context, table, columns.front(), schema.features.front(), chosen,
                   encoding.means.front(), encoding.scales.front());
    images->check_range(table);
    return;
  }
  numbers.reset(rows * width);
  std::vector<size_t> embedded;
  std::vector<std::pair<size_t, FieldReader>> readers;
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    if (is_embedded(schema.features[feature])) {
      embedded.push_back(feature);
    } else {
      readers.emplace_back(feature, FieldReader(table, columns[feature], schema.features[feature]));
    }
  }
  constexpr size_t kSliceRows = 256;
  for_each_slice(context, rows, kSliceRows, [&](Range slice, size_t) {
    std::array<double, kSliceRows> values;
    float* first = numbers.data() + slice.begin * width;
    for (const auto& [feature, reader] : readers) {
      reader.read(chosen, slice.begin, {values.data(), slice.size()});
      for (size_t i = 0; i < slice.size(); ++i)
        encoding.encode(feature, values[i], first + i * width);
      first += encoding.flags_missing[feature] != 0 ? 2 : 1;
    }
  });
  lists.resize(embedded.size());
  for_each_task(context, embedded.size(), [&](size_t index, size_t) {
    const Field& field = schema.features[embedded[index]];
    const size_t column = columns[embedded[index]];
    if (!field.is_categorical()) {
      lists[index] = read_bags(column_at(table, column), chosen, field);
      return;
    }
    std::vector<double> codes(rows);
    FieldReader(table, column, field).read(chosen, 0, codes);
    for (const double code : codes) {
      lists[index].indices.push_back(category_row(field, code));
      lists[index].offsets.push_back(lists[index].indices.size());
    }
  });
}

void EncodedTable::gather(const Context& context, const EncodedTable& from,
                          std::span<const uint32_t> chosen) {
  rows = chosen.size();
  width = from.width;
  numbers.reset(rows * width);
  for_each_slice(context, rows, rows_per_task(width), [&](Range part, size_t) {
    for (size_t i = part.begin; i < part.end; ++i) {
      float* row = numbers.data() + i * width;
      from.images ? from.images->read(chosen[i], row)
                  : void(std::copy_n(from.numbers.data() + chosen[i] * width, width, row));
    }
  });
  lists.resize(from.lists.size());
  for (size_t index = 0; index < lists.size(); ++index) {
    const IndexLists& all = from.lists[index];
    IndexLists& some = lists[index];
    some.offsets.resize(1);
    some.indices.clear();
    for (const size_t row : chosen) {
      some.indices.insert(some.indices.end(), all.indices.data() + all.offsets[row],
                          all.indices.data() + all.offsets[row + 1]);
      some.offsets.push_back(some.indices.size());
    }
  }
}

void EncodedTable::point(Feeds& feeds) const {
  feeds.rows = rows;
  feeds.inputs.clear();
  if (width > 0) feeds.inputs.push_back({numbers.data()});
  for (const IndexLists& list : lists)
    feeds.inputs.push_back({nullptr, list.offsets.data(), list.indices.data()});
}

std::vector<float> predict(const Context& context, const Network& network,
                           const EncodedTable& table) {
  constexpr size_t kFloatsAtOnce = size_t{1} << 21;
  const size_t at_once = std::max<size_t>(kFloatsAtOnce / std::max<size_t>(table.width, 64),
                                          size_t{8} * context.threads());
  std::vector<float> outputs(table.rows * network.outputs());
  std::vector<uint32_t> chosen;
  EncodedTable some;
  Feeds feeds;
  Workspaces workspaces;
  for (size_t first = 0; first < table.rows; first += at_once) {
    chosen.resize(std::min(at_once, table.rows - first));
    std::iota(chosen.begin(), chosen.end(), static_cast<uint32_t>(first));
    some.gather(context, table, chosen);
    some.point(feeds);
    predict(context, network, feeds, workspaces, &outputs[first * network.outputs()]);
  }
  return outputs;
}

}  // namespace gradfold
