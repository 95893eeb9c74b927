// A batch is cut into slices, and a thread takes its slice through the layers a group of samples at
// a time, forward and then backward, while they are in cache. If a layer tallies the whole batch,
// all slices wait for each other there, as nets/optim/stages.h describes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/random.h"
#include "kernels/elementwise.h"
#include "kernels/pooling.h"
#include "nets/graph/channel_norm.h"
#include "nets/graph/memory_plan.h"
#include "nets/graph/parameter.h"

namespace gradfold {

// One input of a checked batch.
struct Feed {
  const float* values = nullptr;  // (rows, size), or a weight for each index
  const uint64_t* offsets = nullptr;
  const uint32_t* indices = nullptr;
};

struct Feeds {
  size_t rows = 0;
  std::vector<Feed> inputs;
  const float* targets = nullptr;
  const float* weights = nullptr;
};

// Where layers leave the makings of a parameter's gradient: in `sums` or in `rows`. Both are null
// if the parameter is frozen.
struct Deposit {
  // `sums` is (slices, slice_floats), and each slice's sum has the parameter's own layout.
  float* sums = nullptr;
  size_t slice_floats = 0;
  // Each use has rows from first_rows[use] on. For a matrix, a row is a sample's input and then its
  // output's gradient. For an embedding table, it is a gradient.
  float* rows = nullptr;
  Tiling tiling = {};
  const size_t* first_rows = nullptr;
  // For a table that trains packed, a packed copy in which the batch's rows are up to date. Then
  // `rows` are packed too, and `tiling` counts the floats that hold them.
  const float* packed_weights = nullptr;
};

// A value whose gradient a layer writes to.
struct Port : Value {
  size_t writer = 0;
};

struct Pass {
  const MemoryPlan& plan;
  std::span<const Parameter> parameters;
  const Feeds& feeds;
  float* memory;
  // The next three are set only in training.
  const Deposit* deposits = nullptr;  // by parameter
  size_t slice = 0;
  Random random{0, Purpose::kDropout};

  std::span<const uint32_t> samples = {};  // the group's rows of the batch
  size_t first = 0;                        // the group's place in its slice
  float* thread_memory = memory;           // holds the scratch
  // For a layer that tallies: the batch's sums from tally(), and then those from tally_gradient().
  const double* totals = nullptr;

  bool training() const { return deposits != nullptr; }
  size_t rows() const { return samples.size(); }
  const float* weights(size_t parameter) const { return parameters[parameter].values.data(); }
  View value(const Value& of) const { return plan.value(memory, of, first); }
  View gradient(const Value& of) const { return plan.gradient(memory, of); }
  // Reads one sample's value as integers, which say which pixel won each max pool.
  int32_t* winners(const Value& of, size_t row) const {
    return reinterpret_cast<int32_t*>(value(of).of_sample(row).data);
  }
  float* scratch(size_t place) const { return plan.scratch(thread_memory, place); }
  float* shared_scratch() const { return plan.shared_scratch(thread_memory); }
  bool adds(const Port& port) const { return plan.adds(port.writer); }

  // Returns this slice's sum of the parameter's gradient, or null if it has none.
  float* sum(size_t parameter) const {
    const Deposit& deposit = deposits[parameter];
    return deposit.sums != nullptr ? deposit.sums + slice * deposit.slice_floats : nullptr;
  }
};

// An activation that the next layer has taken on, and the value that it is applied to.
struct HandedActivation {
  kernels::Activation activation;
  Value input;
};

// Layers do not change while they run, so threads share them.
class Layer {
 public:
  virtual ~Layer() = default;

  // While the graph is built, a layer may take on the work of its one reader.
  virtual bool absorb_relu() { return false; }
  virtual std::optional<Value> absorb_max_pool(const kernels::Pooling& /*pooling*/,
                                               MemoryPlan& /*plan*/) {
    return std::nullopt;
  }
  // That work is taken on only for prediction. `norm` lasts as long as the layer.
  virtual bool absorb_norm(const ChannelNorm& /*norm*/) { return false; }
  // A layer may instead leave its own work to its one reader, which comes next.
  virtual std::optional<HandedActivation> hand_over(MemoryPlan& /*plan*/) { return std::nullopt; }
  // Is called once every value has its place in memory.
  virtual void settle_memory(MemoryPlan& /*plan*/) {}

  // Rebuilds whatever the layer derives from its weights.
  virtual void repack(std::span<const Parameter> /*parameters*/, bool /*training*/) {}
  // Is called with all of a slice's samples, before the slice's first group.
  virtual void start_slice(const Pass& /*pass*/) const {}
  virtual void forward(const Pass& /*pass*/) const {}
  // Runs only if the output has a gradient.
  virtual void backward(const Pass& /*pass*/) const {}
  virtual void end_slice(const Pass& /*pass*/) const {}

  // How many sums over the whole batch the layer needs in training, in each direction.
  virtual size_t tally_size() const { return 0; }
  // These write one slice's sums, ahead of forward() and of backward().
  virtual void tally(const Pass& /*pass*/, double* /*sums*/) const {}
  virtual void tally_gradient(const Pass& /*pass*/, double* /*sums*/) const {}
  // Updates the layer's statistics after a step. `share` is 1, or less for a short batch.
  virtual void remember(const Pass& /*pass*/, std::span<Parameter> /*parameters*/,
                        double /*share*/) const {}
};

}  // namespace gradfold
