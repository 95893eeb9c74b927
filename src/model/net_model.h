#pragma once

#include <functional>
#include <optional>
#include <span>

#include "nets/inputs/chess_input.h"
#include "nets/inputs/table_encoding.h"

namespace gradfold {

// How a net's inputs are made and its outputs read. A net with no table encoding and no chess layer
// takes only batches, through a Net.
struct NetReading {
  std::optional<TableEncoding> table;
  double scale = 1;
  double offset = 0;

  double score(float output) const { return output * scale + offset; }
};

struct NetModel {
  // The weights are left for the caller to set.
  explicit NetModel(GraphSpec spec);
  NetModel(GraphSpec spec, const Network& weights);

  GraphSpec graph;  // without options
  Network network;
  NetReading reading;
};

// Throws if the net does not fit the schema.
void check_net(const NetModel& net, const Schema& schema);

// Returns the schema of every chess net, whose one feature is a column of FENs.
Schema chess_schema();

// Receives the raw scores of some rows, as (scores, rows) with a stride. Calls may be concurrent.
using TakeScores = std::function<void(Range rows, const double* raw, size_t stride)>;

void predict_table(const Context& context, const NetModel& net, const Schema& schema,
                   const Table& table, const RowSet& rows, const std::vector<size_t>& set_aside,
                   const TakeScores& take);
// Returns the last layer's values, as (rows, outputs).
std::vector<float> predict_outputs(const Context& context, const Network& network,
                                   const NetReading& reading, const Schema& schema,
                                   const Table& table, const RowSet& rows,
                                   const std::vector<size_t>& set_aside);
// Measures a net that makes images, over every pixel. `metrics` are those of a regression.
std::vector<Score> measure_images(const Context& context, const Network& network,
                                  const NetReading& reading, const Schema& schema,
                                  const Table& table, const std::string& set,
                                  const std::vector<std::string>& metrics);
// Writes one row's raw scores. A thread allocates only on its first call, or for a larger net.
void predict_row(const NetModel& net, const Schema& schema,
                 const std::function<double(size_t)>& feature, double* raw);
// Returns each position's value to the mover, in engine units.
std::vector<double> predict_positions(const Context& context, const NetModel& net,
                                      std::span<const chess::Sample> samples);

}  // namespace gradfold
