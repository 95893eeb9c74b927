// The end of a step for one parameter: its gradient is put together, and it moves.
#pragma once

#include <functional>
#include <memory>

#include "kernels/update.h"
#include "nets/graph/layer.h"
#include "nets/optim/row_index.h"

namespace gradfold {

using VisitArray = std::function<void(std::span<float>)>;

// Weights that an optimiser moves, with its state.
class Trained {
 public:
  // Updates `weights` in place. If that is null, it holds weights of its own, which start at 0.
  Trained(const Context& context, size_t size, const kernels::UpdateRule& rule,
          float* weights = nullptr)
      : own_(weights == nullptr ? size : 0),
        weights_(weights == nullptr ? own_.data() : weights),
        means_(rule.optimizer != ops::Optimizer::kAdagrad ? size : 0),
        squares_(rule.uses_squares() ? size : 0),
        size_(size) {
    // Fresh pages are slow to touch, so all threads help to zero them.
    const Uninterrupted whole(context);
    visit_state([&](std::span<float> array) {
      for_each_slice(context, array.size(), size_t{1} << 19, [&](Range part, size_t) {
        std::fill_n(&array[part.begin], part.size(), 0.0F);
      });
    });
  }

  float* weights() { return weights_; }

  // Starts the slow weights at the present ones.
  void keep_slow_weights() {
    slow_.reset(size_);
    std::copy_n(weights_, size_, slow_.data());
  }
  // Moves the weights and the slow ones to their midpoint.
  void meet_slow_weights(const Context& context) {
    for_each_slice(context, size_, size_t{1} << 16, [&](Range part, size_t) {
      for (size_t i = part.begin; i < part.end; ++i)
        weights_[i] = slow_[i] += (weights_[i] - slow_[i]) / 2;
    });
  }

  void visit_state(const VisitArray& visit) {
    for (Buffer<float>* array : {&own_, &means_, &squares_, &slow_}) {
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
  Buffer<float> slow_;
  size_t size_;
};

class Learner {
 public:
  static constexpr size_t kScratchFloats = 32768;  // for one task

  // If `shared_size` is not 0, the parameter is factored: each of its values is the sum of a weight
  // of its own and some of that many shared weights, and the optimiser moves both kinds.
  Learner(const Context& context, Parameter& parameter, const kernels::UpdateRule& first_rule,
          size_t shared_size)
      : parameter_(parameter),
        shared_size_(shared_size),
        own_(context, parameter.size(), first_rule,
             is_factored() ? nullptr : parameter.values.data()),
        shared_(context, shared_size, first_rule) {
    adopt();
  }
  virtual ~Learner() = default;

  virtual size_t scratch_floats() const { return kScratchFloats; }
  // Makes room for a step's gradient. The caller zeroes each slice's sum.
  virtual Deposit start(const Context& context, const Feeds& feeds, size_t slices) = 0;
  // Every task of round 0 ends before round 1 starts. No two tasks write to the same memory.
  virtual size_t tasks(size_t round) const = 0;
  virtual void run(size_t round, size_t task, float* scratch) = 0;
  // Brings all of the parameter's values up to date, where a step leaves some behind.
  virtual void settle(const Context& /*context*/) {}

  // Starts again from the parameter's values, after the caller has set them.
  void adopt() {
    if (!is_factored()) return;
    std::copy(parameter_.values.begin(), parameter_.values.end(), own_.weights());
    std::fill_n(shared_.weights(), shared_size_, 0.0F);
    stale_ = false;
  }
  void keep_slow_weights() {
    own_.keep_slow_weights();
    shared_.keep_slow_weights();
  }
  // Is called at the end of a step.
  virtual void meet_slow_weights(const Context& context) {
    own_.meet_slow_weights(context);
    shared_.meet_slow_weights(context);
  }
  // Visits every array that lasts from step to step, besides the parameter's values.
  void visit_state(const VisitArray& visit) {
    own_.visit_state(visit);
    shared_.visit_state(visit);
  }

  kernels::UpdateRule rule;

 protected:
  bool is_factored() const { return shared_size_ > 0; }

  Parameter& parameter_;
  size_t shared_size_;
  Trained own_;
  Trained shared_;
  bool stale_ = false;  // the parameter's values lag behind own_ and shared_
};

std::unique_ptr<Learner> make_dense_learner(const Context& context, Parameter& parameter,
                                            const kernels::UpdateRule& rule);
// The caller builds `index` before each start().
std::unique_ptr<Learner> make_embedding_learner(const Context& context, Parameter& parameter,
                                                const kernels::UpdateRule& rule,
                                                const RowIndex& index);

}  // namespace gradfold
