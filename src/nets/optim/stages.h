// A step of a net in which some layers need sums over the whole batch. The layers between two of
// those are a stage, which every slice finishes before any starts the next. So each slice keeps its
// values in memory of its own, and the sums are added in the order of the slices.
#pragma once

#include <vector>

#include "nets/graph/network.h"

namespace gradfold {

class Stages {
 public:
  // What a step leaves to the trainer.
  class Ends {
   public:
    // Returns a pass with its slice's sums of gradients cleared.
    virtual Pass begin_slice(size_t slice, size_t thread) = 0;
    virtual void take_loss(const Pass& pass, size_t thread) = 0;

   protected:
    ~Ends() = default;
  };

  explicit Stages(const Network& network);

  // Takes the slices `own` forward and backward. On a cluster, other workers take the rest.
  void run(const Context& context, const Feeds& feeds, Range own, Workspaces& workspaces,
           Ends& ends);
  // Lets the layers learn from the last run's sums. `pass` stands for the whole batch.
  void remember(Pass pass, std::span<Parameter> parameters, double share) const;

 private:
  struct Slice {
    std::optional<Pass> pass;
    std::vector<uint32_t> samples;
    Buffer<float> memory;
  };

  Range steps_of(size_t stage) const { return {starts_[stage], starts_[stage + 1]}; }
  const Layer& first_layer(size_t stage) const { return *network_.steps[starts_[stage]].layer; }
  double* tally_of(size_t slice) { return &tallies_[slice * tally_stride_]; }
  void begin(Slice& slice, const Pass& pass);
  void forward(Pass& pass, size_t stage);
  void backward(Pass& pass, size_t stage);
  void add_tallies(const Context& context, size_t stage, bool of_gradients);

  const Network& network_;
  // Each stage's first step, and then the number of steps. All stages but the first start with a
  // layer that tallies.
  std::vector<size_t> starts_{0};
  std::vector<std::vector<double>> totals_{1};  // by stage, as Pass::totals
  size_t tally_stride_ = 0;
  std::vector<double> tallies_;  // (slices, tally_stride_)
  std::vector<Slice> slices_;
};

}  // namespace gradfold
