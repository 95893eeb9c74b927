// The end of a step for one parameter: its gradient is put together, and it moves.
#pragma once

#include <functional>
#include <memory>

#include "kernels/update.h"
#include "nets/graph/layer.h"
#include "nets/optim/row_index.h"

namespace gradfold {

using VisitArray = std::function<void(std::span<float>)>;

class Learner {
 public:
  // Floats of scratch memory that a task may use.
  static constexpr size_t kScratchFloats = 32768;

  virtual ~Learner() = default;

  virtual size_t scratch_floats() const { return kScratchFloats; }
  // Makes room for a step's gradient. The caller zeroes each slice's sum.
  virtual Deposit start(const Context& context, const Feeds& feeds, size_t slices) = 0;
  // Every task of round 0 ends before round 1 starts. No two write to the same memory.
  virtual size_t tasks(size_t round) const = 0;
  virtual void run(size_t round, size_t task, float* scratch) = 0;

  // Brings all of the parameter's values up to date, where a step leaves some behind.
  virtual void settle(const Context& /*context*/) {}
  // Takes the parameter's values as they now are.
  virtual void adopt() = 0;
  // All that it keeps from step to step, besides those values.
  virtual void visit_state(const VisitArray& visit) = 0;

  kernels::UpdateRule rule;
};

std::unique_ptr<Learner> make_dense_learner(const Context& context, Parameter& parameter,
                                            const kernels::UpdateRule& rule);
// `index` is built before each start().
std::unique_ptr<Learner> make_table_learner(const Context& context, Parameter& parameter,
                                            const kernels::UpdateRule& rule, const RowIndex& index);

// Weights that an optimiser moves, with its state.
class Trained {
 public:
  // Moves `weights` where they are, or without them some of its own that start at 0.
  Trained(const Context& context, size_t size, const kernels::UpdateRule& rule,
          float* weights = nullptr)
      : own_(weights == nullptr ? size : 0),
        weights_(weights == nullptr ? own_.data() : weights),
        means_(rule.optimizer != ops::Optimizer::kAdagrad ? size : 0),
        squares_(rule.uses_squares() ? size : 0) {
    // Fresh pages are slow to touch, so the threads share that.
    const Uninterrupted whole(context);
    visit_state([&](std::span<float> array) {
      for_each_slice(context, array.size(), size_t{1} << 19, [&](Range part, size_t) {
        std::fill_n(&array[part.begin], part.size(), 0.0F);
      });
    });
  }

  float* weights() { return weights_; }

  void visit_state(const VisitArray& visit) {
    for (Buffer<float>* array : {&own_, &means_, &squares_}) {
      if (!array->empty()) visit(*array);
    }
  }

  kernels::UpdateArrays<float> rows_at(size_t offset, size_t width) {
    return {weights_ + offset, means_.empty() ? nullptr : &means_[offset],
            squares_.empty() ? nullptr : &squares_[offset], width};
  }

  void update(const kernels::UpdateRule& rule, size_t offset, std::span<const float> gradient) {
    const uint32_t row = 0;
    kernels::update_rows(rule, rows_at(offset, gradient.size()), {&row, 1}, gradient.data());
  }

 private:
  Buffer<float> own_;
  float* weights_;
  Buffer<float> means_;
  Buffer<float> squares_;
};

}  // namespace gradfold
