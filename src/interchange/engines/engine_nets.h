// Chess nets in the integer forms that engines load.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "interchange/engines/quantise.h"
#include "model/model_state.h"

namespace gradfold {

class EngineNet {
 public:
  virtual ~EngineNet() = default;

  virtual std::string serialise() const = 0;
  // The mover's value, exactly as an engine works it out.
  virtual int evaluate(const chess::Sample& sample) const = 0;

  std::vector<Score> errors;  // of rounding each tensor
};

// These throw if the net does not have the layers that the format holds.
std::unique_ptr<EngineNet> to_stockfish(const NetModel& net);
std::unique_ptr<EngineNet> to_bullet(const NetModel& net);
// Whichever goes with the net's features.
std::unique_ptr<EngineNet> to_engine_net(const NetModel& net);

// The errors include those of the evaluation, in engine units, over some games of random moves.
Exported export_engine_net(const NetModel& net, const EngineNet& integers);

bool is_stockfish_net(std::string_view bytes);
ModelParts import_stockfish(std::string_view bytes);

// The two sides' sums of a table's rows, the mover's first. `start` is one row, or empty.
std::vector<int32_t> accumulate_views(const chess::FeatureSet& features,
                                      const chess::Sample& sample, std::span<const int32_t> table,
                                      std::span<const int32_t> start);

}  // namespace gradfold
