#pragma once

#include <array>
#include <vector>

#include "nets/graph/blueprint.h"

namespace gradfold {

// A blueprint with its weights, and the running of slices through it.
class Network : public Blueprint {
 public:
  static constexpr size_t kMostSliceRows = 256;

  // The weights are left to randomise(), or to the parameters' set() and then repack().
  explicit Network(const GraphSpec& graph);

  void randomise(const Context& context, uint64_t seed);
  // One of these must follow any change to the weights.
  void repack();
  void repack_for_training(const Context& context);
  bool is_packed_for_training() const { return is_packed_for_training_; }
  // Throws if no parameter has that name.
  size_t find_parameter(const std::string& name) const;

  size_t outputs() const { return output.shape.size(); }
  // Whether some layer needs sums over the whole batch. Each slice is then one group.
  bool tallies() const { return !norms.empty(); }
  // A slice's size depends on the graph and the batch alone, so no result depends on the threads.
  size_t slice_rows(size_t batch_rows) const;

  // Takes the rows forward in groups. After each group it calls finish(pass), and in training then
  // goes backward.
  template <class Finish>
  void run_slice(Pass pass, Range rows, const Finish& finish) const;

  // Copies the output of one of a group's samples, in PyTorch's order.
  void copy_output(const Pass& pass, size_t row, float* out) const;

  // Lists the rows in the order in which a slice takes them.
  void order_samples(const Feeds& feeds, Range rows, uint32_t* samples) const;

 private:
  bool is_packed_for_training_ = false;
  size_t group_rows_;
  size_t fewest_slice_rows_;
};

// Each thread's memory for one network.
class Workspaces {
 public:
  void prepare(const Network& network, size_t threads, bool training);
  float* operator[](size_t thread) { return memory_[thread].data(); }

 private:
  std::vector<Buffer<float>> memory_;
};

// `out` is (rows, outputs).
void predict(const Context& context, const Network& network, const Feeds& feeds,
             Workspaces& workspaces, float* out);
void predict_slice(const Network& network, const Feeds& feeds, Range rows, float* memory,
                   float* out);

// While it lives, this thread treats subnormal floats as 0. Decaying optimiser state would
// otherwise reach them, and some processors take a hundred times as long on those.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  uint64_t saved_;
};

template <class Finish>
void Network::run_slice(Pass pass, Range rows, const Finish& finish) const {
  const FlushSubnormals flush;
  std::array<uint32_t, kMostSliceRows> samples;
  order_samples(pass.feeds, rows, samples.data());
  pass.samples = {samples.data(), rows.size()};
  for (const Step& step : steps) step.layer->start_slice(pass);
  for (; pass.first < rows.size(); pass.first += group_rows_) {
    pass.samples = {&samples[pass.first], std::min(group_rows_, rows.size() - pass.first)};
    for (const Step& step : steps) step.layer->forward(pass);
    if (pass.training()) plan.clear_gradients(pass.memory, pass.rows());
    finish(pass);
    for (size_t index = steps.size(); pass.training() && index-- > 0;) {
      if (steps[index].learns) steps[index].layer->backward(pass);
    }
  }
  for (const Step& step : steps) step.layer->end_slice(pass);
}

}  // namespace gradfold
