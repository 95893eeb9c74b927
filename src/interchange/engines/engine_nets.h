// Nets in the integer forms that chess engines load.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "interchange/engines/raw_layout.h"

namespace gradfold {

class EngineNet {
 public:
  struct Value {
    int to_mover;
    int64_t largest_term = 0;  // of those on the way that an engine holds in 32 bits
  };

  virtual ~EngineNet() = default;

  // Throws if the weights could overflow an engine's 16-bit arithmetic.
  virtual Exported serialise() const = 0;
  // Works out the position's value exactly as a chess engine does.
  virtual Value evaluate(const chess::Sample& sample) const = 0;
};

// These throw if the net does not have the layers that the format holds. It must outlive them.
std::unique_ptr<EngineNet> to_stockfish(const NetModel& net);
std::unique_ptr<EngineNet> to_bullet(const NetModel& net);
// Chooses Stockfish's format or bullet's by the net's features.
std::unique_ptr<EngineNet> to_engine_net(const NetModel& net);

// Adds the errors of whole evaluations. Throws if a probe position comes near overflowing 32 bits.
Exported export_engine_net(const NetModel& net, const EngineNet& integers);

bool is_stockfish_net(std::string_view bytes);
ModelParts import_stockfish(std::string_view bytes);

// Returns the layout of the net's [[export]] tables if it has any, and otherwise bullet's.
RawLayout headerless_layout(const NetModel& net);
// Makes a model of weights that were read from an engine's file. `graph` gives its options.
ModelParts imported_chess_net(std::shared_ptr<NetModel> net, const GraphSpec& graph);

// Returns (2, width): for the mover and then the other side, `start` plus that side's rows of the
// embedding table. `start` is one row, or empty.
std::vector<int32_t> accumulate_sides(const chess::FeatureSet& features,
                                      const chess::Sample& sample, std::span<const int32_t> table,
                                      std::span<const int32_t> start);

}  // namespace gradfold
