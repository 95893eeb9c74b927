#include <algorithm>
#include <cmath>

#include "nets/optim/learner.h"

namespace gradfold {
namespace {

constexpr size_t kFoldFloats = 4096;

// Slices' sums are folded in order. A matrix that is large beside its slices is worked out from
// the whole batch instead, a tile to a task.
class DenseLearner : public Learner {
 public:
  DenseLearner(const Context& context, Parameter& parameter, const kernels::UpdateRule& first_rule)
      : Learner(context, parameter, first_rule,
                parameter.shares_stacks ? parameter.size() / parameter.shape.front() : 0),
        stacks_(is_factored() ? parameter.shape.front() : 1),
        stack_size_(parameter.size() / stacks_),
        first_rows_(parameter.uses.size()) {}

  Deposit start(const Context& /*context*/, const Feeds& feeds, size_t slices) override {
    slices_ = slices;
    kept_ = {};
    if (parameter_.kind == Parameter::Kind::kMatrix) {
      const size_t width = (ceil_div(outputs() + inputs(), 16) | 1) * 16;
      if (first_rows_.size() * feeds.rows * width < slices * parameter_.size())
        kept_ = {first_rows_.size() * feeds.rows, width, width};
    }
    if (kept_.rows == 0) {
      memory_.reset(slices * slice_floats());
      return {memory_.data(), slice_floats()};
    }
    memory_.reset(kept_.rows * kept_.width);
    for (size_t use = 0; use < first_rows_.size(); ++use) first_rows_[use] = use * feeds.rows;
    return {.rows = memory_.data(), .tiling = kept_, .first_rows = first_rows_.data()};
  }

  size_t tasks(size_t round) const override {
    if (round > 0) return 0;
    if (kept_.rows == 0) return ceil_div(stack_size_, kFoldFloats);
    return ceil_div(outputs(), kTileRows) * ceil_div(inputs(), kTileColumns);
  }

  void run(size_t /*round*/, size_t task, float* scratch) override {
    if (kept_.rows > 0) return run_product(task, scratch);
    const Range part = slice_of(stack_size_, kFoldFloats, task);
    float* common = scratch + kFoldFloats;
    std::fill_n(common, is_factored() ? part.size() : 0, 0.0F);
    kernels::UpdateRule unclipped = rule;
    unclipped.clip = INFINITY;
    for (size_t stack = 0; stack < stacks_; ++stack) {
      const size_t at = stack * stack_size_ + part.begin;
      std::fill_n(scratch, part.size(), 0.0F);
      kernels::add_up_rows({slices_, part.size()}, {&memory_[at], slice_floats()}, scratch);
      own_.update(is_factored() ? unclipped : rule, at, {scratch, part.size()});
      if (is_factored()) kernels::add_up_rows({1, part.size()}, {scratch, 0}, common);
    }
    if (!is_factored()) return;
    shared_.update(unclipped, part.begin, {common, part.size()});
    for (size_t stack = 0; stack < stacks_; ++stack) join(stack, part);
  }

  void meet_slow_weights(const Context& context) override {
    Learner::meet_slow_weights(context);
    for (size_t stack = 0; is_factored() && stack < stacks_; ++stack) join(stack, {0, stack_size_});
  }

 private:
  static constexpr size_t kTileRows = 48;
  static constexpr size_t kTileColumns = 256;

  size_t outputs() const { return parameter_.shape[0]; }
  size_t inputs() const { return parameter_.shape[1]; }
  size_t slice_floats() const { return round_up(parameter_.size(), 16); }

  void run_product(size_t task, float* scratch) {
    const size_t bands = ceil_div(outputs(), kTileRows);
    const Range rows = slice_of(outputs(), kTileRows, task % bands);
    const Range columns = slice_of(inputs(), kTileColumns, task / bands);
    const kernels::Rows kept{memory_.data(), kept_.width};
    const kernels::Rows gradient{scratch, kTileColumns + 16};
    kernels::multiply_transposed_a({rows.size(),
                                    columns.size(),
                                    kept_.rows,
                                    kept.from(0, inputs() + rows.begin),
                                    kept.from(0, columns.begin),
                                    {},
                                    gradient});
    for (size_t row = 0; row < rows.size(); ++row)
      own_.update(rule, (rows.begin + row) * inputs() + columns.begin,
                  {gradient[row], columns.size()});
  }

  // The clip holds for the sum of a stack's own weight and the shared one.
  void join(size_t stack, Range part) {
    const auto clip = static_cast<float>(std::min(rule.clip, 1e38));
    float* own = own_.weights() + stack * stack_size_;
    float* values = &parameter_.values[stack * stack_size_];
    const float* shared = shared_.weights();
    for (size_t i = part.begin; i < part.end; ++i) {
      const float sum = own[i] + shared[i];
      values[i] = std::clamp(sum, -clip, clip);
      own[i] += values[i] - sum;
    }
  }

  size_t stacks_;
  size_t stack_size_;
  std::vector<size_t> first_rows_;
  size_t slices_ = 0;
  Tiling kept_;
  Buffer<float> memory_;  // the slices' sums, or the kept rows
};

}  // namespace

std::unique_ptr<Learner> make_dense_learner(const Context& context, Parameter& parameter,
                                            const kernels::UpdateRule& rule) {
  return std::make_unique<DenseLearner>(context, parameter, rule);
}

}  // namespace gradfold
