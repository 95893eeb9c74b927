// Nets in the raw and integer forms that chess engines load.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "model/model_state.h"
#include "model/net_model.h"

namespace gradfold {

struct Exported {
  std::string bytes;
  std::vector<Score> errors = {};  // of rounding each tensor: the largest, and the root mean square
};

// Returns the tensor times `scale`, rounded to integers of `bytes` bytes, and appends to `errors`.
// Throws if a value does not fit.
std::vector<int32_t> quantise(const Parameter& tensor, double scale, size_t bytes,
                              std::vector<Score>& errors);
// Appends each value as `bytes` bytes, little-endian.
void append_integers(std::string& out, std::span<const int32_t> values, size_t bytes);
// An empty layout gives every tensor as float32, in the order of the layers.
Exported export_raw(const NetModel& net, const std::vector<SettingTexts>& layout);

class EngineNet {
 public:
  virtual ~EngineNet() = default;

  virtual std::string serialise() const = 0;
  // Returns the position's value to the mover, exactly as a chess engine works it out.
  virtual int evaluate(const chess::Sample& sample) const = 0;

  std::vector<Score> errors;  // of rounding each tensor
};

// These throw if the net does not have the layers that the format holds.
std::unique_ptr<EngineNet> to_stockfish(const NetModel& net);
std::unique_ptr<EngineNet> to_bullet(const NetModel& net);
// Chooses Stockfish's format or bullet's by the net's features.
std::unique_ptr<EngineNet> to_engine_net(const NetModel& net);

// Adds the errors of whole evaluations, in engine units, over some games of random moves.
Exported export_engine_net(const NetModel& net, const EngineNet& integers);

bool is_stockfish_net(std::string_view bytes);
ModelParts import_stockfish(std::string_view bytes);

// Returns (2, width): for the mover and then the other side, `start` plus that side's rows of the
// embedding table. `start` is one row, or empty.
std::vector<int32_t> accumulate_sides(const chess::FeatureSet& features,
                                      const chess::Sample& sample, std::span<const int32_t> table,
                                      std::span<const int32_t> start);

}  // namespace gradfold
