#include "model/net_model.h"

#include <cmath>

#include "chess/notation.h"
#include "core/fail.h"
#include "device/plugins.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kRowsAtOnce = 16384;

[[noreturn]] void refuse_table() {
  fail_usage(
      "this net was trained on batches, not on a table; make a Net of it, and give that batches");
}

std::vector<chess::Sample> read_fens(const Schema& schema, const Table& table, const RowSet& rows,
                                     const std::vector<size_t>& set_aside) {
  const Column& column = column_at(
      table, match_columns(schema, table.names(), describe_table(table), set_aside).front());
  std::vector<double> codes(rows.size());
  rows.read(column, 0, codes);
  std::vector<chess::Sample> samples;
  for (const double code : codes) {
    try {
      samples.emplace_back(
          chess::parse_fen(std::isnan(code) ? "" : column.text_of(code), chess::Rights::kLenient));
    } catch (const Error& error) {
      fail("{}: {}", describe_row(table, rows[samples.size()]), error.what());
    }
  }
  return samples;
}

}  // namespace

NetModel::NetModel(GraphSpec spec) : graph(std::move(spec)), network(graph) { graph.options = {}; }

NetModel::NetModel(GraphSpec spec, const Network& weights) : NetModel(std::move(spec)) {
  for (size_t index = 0; index < network.parameters.size(); ++index) {
    const Buffer<float>& values = weights.parameters[index].values;
    network.parameters[index].values.reset(values.size());
    std::copy(values.begin(), values.end(), network.parameters[index].values.begin());
  }
  network.repack();
}

Schema chess_schema() { return {{{"fen", FieldType::kCategory}}, {"score"}}; }

void check_net(const NetModel& net, const Schema& schema) {
  if (net.reading.table) net.reading.table->check(schema, net.network);
  if (schema.target.type == FieldType::kImage &&
      (!net.network.gives(schema.target.shape) || !is_image(schema)))
    fail("the net does not map an image to one of its target's shape");
  if (!std::isfinite(net.reading.scale + net.reading.offset))
    fail("the net's outputs have no finite scale");
  if (chess_features(net.network) != nullptr &&
      (net.network.outputs() != 1 || schema.features.size() != 1 ||
       !(std::fabs(net.reading.scale) <= 1e6)))
    fail("the chess net does not have one input and one output in engine units");
}

std::vector<double> predict_positions(const Context& context, const NetModel& net,
                                      std::span<const chess::Sample> samples) {
  require_cpu(context, "networks");
  ChessFeeds feeds(net.network, {});
  Workspaces workspaces;
  std::vector<float> outputs(samples.size());
  for (size_t first = 0; first < samples.size(); first += kRowsAtOnce) {
    const auto some = samples.subspan(first, std::min(kRowsAtOnce, samples.size() - first));
    predict(context, net.network, feeds.in_order(context, some), workspaces, &outputs[first]);
  }
  std::vector<double> values(outputs.begin(), outputs.end());
  for (double& value : values) value *= net.reading.scale;
  return values;
}

void predict_table(const Context& context, const NetModel& net, const Schema& schema,
                   const Table& table, const RowSet& rows, const std::vector<size_t>& set_aside,
                   const TakeScores& take) {
  if (chess_features(net.network) != nullptr) {
    const std::vector<double> values =
        predict_positions(context, net, read_fens(schema, table, rows, set_aside));
    return take({0, values.size()}, values.data(), values.size());
  }
  const std::vector<float> outputs =
      predict_outputs(context, net.network, net.reading, schema, table, rows, set_aside);
  const size_t scores = net.network.outputs();
  for_each_slice(context, rows.size(), 1024, [&](Range slice, size_t) {
    std::vector<double> raw(scores * slice.size());
    for (size_t i = 0; i < slice.size(); ++i) {
      for (size_t k = 0; k < scores; ++k)
        raw[k * slice.size() + i] = net.reading.score(outputs[(slice.begin + i) * scores + k]);
    }
    take(slice, raw.data(), slice.size());
  });
}

std::vector<float> predict_outputs(const Context& context, const Network& network,
                                   const NetReading& reading, const Schema& schema,
                                   const Table& table, const RowSet& rows,
                                   const std::vector<size_t>& set_aside) {
  require_cpu(context, "networks");
  if (!reading.table) refuse_table();
  return predict(context, network,
                 EncodedTable(context, table, schema, *reading.table, rows, set_aside));
}

std::vector<Score> measure_images(const Context& context, const Network& network,
                                  const NetReading& reading, const Schema& schema,
                                  const Table& table, const std::string& set,
                                  const std::vector<std::string>& metrics) {
  const RowSet rows(table.rows());
  if (rows.size() == 0) fail("{} has no images", describe_table(table));
  const std::vector<float> outputs =
      predict_outputs(context, network, reading, schema, table, rows, {});
  const EncodedImages targets(context, table,
                              require_name(table.names(), schema.target.name, "target"),
                              schema.target, rows);
  std::vector<float> wanted(network.outputs());
  double sizes = 0;
  double squares = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    targets.read(row, wanted.data());
    for (size_t i = 0; i < wanted.size(); ++i) {
      const double error = reading.score(outputs[row * wanted.size() + i]) - wanted[i];
      sizes += std::fabs(error);
      squares += error * error;
    }
  }
  std::vector<Score> scores;
  for (const std::string& metric : metrics) {
    if (metric != "rmse" && metric != "mse" && metric != "mae")
      fail_usage("the metric {} does not suit images; use rmse, mse or mae", metric);
    const double mean = (metric == "mae" ? sizes : squares) / static_cast<double>(outputs.size());
    scores.push_back({set, metric, metric == "rmse" ? std::sqrt(mean) : mean});
  }
  return scores;
}

void predict_row(const NetModel& net, const Schema& schema,
                 const std::function<double(size_t)>& feature, double* raw) {
  if (chess_features(net.network) != nullptr)
    fail_usage("a chess net predicts from a table that has a column of FENs");
  if (!net.reading.table) refuse_table();
  struct Scratch {
    std::vector<float> floats;  // the numbers, then the outputs
    std::vector<uint32_t> categories;
    Feeds feeds;
    Workspaces workspaces;
  };
  thread_local Scratch scratch;
  static constexpr std::array<uint64_t, 2> kOneIndex{0, 1};
  const size_t numbers = net.reading.table->numbers(schema);
  scratch.floats.resize(numbers + net.network.outputs());
  scratch.categories.resize(schema.features.size());
  scratch.feeds.inputs.assign(numbers > 0 ? 1 : 0, {scratch.floats.data()});
  float* next = scratch.floats.data();
  for (size_t pixel = 0; is_image(schema) && pixel < numbers; ++pixel)
    *next++ =
        (static_cast<float>(feature(pixel)) - static_cast<float>(net.reading.table->means[0])) *
        static_cast<float>(net.reading.table->scales[0]);
  for (size_t index = 0; !is_image(schema) && index < schema.features.size(); ++index) {
    const Field& field = schema.features[index];
    if (field.type == FieldType::kBag)
      fail_usage("the bag {} is no number; predict from a table", field.name);
    if (!field.is_categorical()) {
      next = net.reading.table->encode(index, feature(index), next);
      continue;
    }
    scratch.categories[index] = category_row(field, feature(index));
    scratch.feeds.inputs.push_back({nullptr, kOneIndex.data(), &scratch.categories[index]});
  }
  scratch.workspaces.prepare(net.network, 1, false);
  predict_slice(net.network, scratch.feeds, {0, 1}, scratch.workspaces[0], next);
  for (size_t k = 0; k < net.network.outputs(); ++k) raw[k] = net.reading.score(next[k]);
}

}  // namespace gradfold
