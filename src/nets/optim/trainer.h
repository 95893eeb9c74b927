#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "gradfold/error.h"
#include "loss/net_loss.h"
#include "nets/graph/network.h"
#include "nets/optim/learner.h"
#include "nets/optim/stages.h"
#include "nets/optim/step_rules.h"

namespace gradfold {

// What a step throws if its loss is not finite.
class Diverged : public Error {
 public:
  explicit Diverged(const std::string& message) : Error(Kind::kData, message) {}
};

// A step has a start, which indexes the batch; slices, each taken forward and backward by one
// thread; and an end, which folds the gradients and updates.
class Trainer final : Stages::Ends {
 public:
  // `options` come from net_options. The weights are left for the caller to set.
  Trainer(const Context& context, const GraphSpec& graph, const FitSpec& options);

  const FitSpec& options() const { return options_; }
  const NetLoss& loss() const { return loss_; }
  const StepRules& rules() const { return rules_; }
  uint64_t steps() const { return steps_; }
  // Returns the network for its shapes alone, since its weights may lag behind.
  const Network& layout() const { return network_; }
  // Returns the network with every weight up to date.
  const Network& network();

  void randomise() { network_.randomise(context_, options_.training.random_state); }
  void set_weights(size_t parameter, std::span<const float> values);
  // Is called before the first step.
  void set_all_weights(const std::function<std::vector<float>(const Parameter&)>& values_of);
  void change_options(const FitSpec& changed);
  void set_option(const std::string& layer, const std::string& name, const Options::Value& value);

  // The state between two steps is the counters, which are each parameter's updates and then the
  // steps, and some arrays, which are always visited in one order.
  std::vector<int64_t> counters() const;
  void visit_state(const VisitArray& visit);
  void restore(const std::vector<int64_t>& counters, const VisitArray& fill);

  // Returns the loss before the step: the rows' weighted sum over `divisor`. `epoch` counts from 0.
  // A batch with a `share` below 1 moves running statistics by that much less.
  double step(const Feeds& feeds, double epoch, double divisor, double share = 1);
  // `out` is (rows, outputs).
  void predict(const Feeds& feeds, float* out);

 private:
  struct alignas(64) SliceLoss {
    double sum = 0;
  };

  void make_learner(size_t parameter, const kernels::UpdateRule& rule);
  void start(const Feeds& feeds, size_t slices, double epoch);
  double run_slices(size_t slice_rows);
  Pass pass_of(size_t slice, float* memory) const;
  Pass begin_slice(size_t slice, size_t thread) override;
  void take_loss(const Pass& pass, size_t thread) override;
  void finish();

  const Context& context_;
  FitSpec options_;
  Network network_;
  NetLoss loss_;
  StepRules rules_;
  Stages stages_{network_};
  uint64_t steps_ = 0;
  // These two are those of the step in progress.
  const Feeds* feeds_ = nullptr;
  double unit_weight_ = 0;

  std::deque<RowIndex> indexes_;
  // The next five are by parameter. A learner is made when it is first needed.
  std::vector<RowIndex*> index_of_;  // null unless the parameter is an embedding table
  std::vector<std::unique_ptr<Learner>> learners_;
  std::vector<uint64_t> updates_;
  std::vector<Deposit> deposits_;
  std::vector<size_t> task_ends_;

  Workspaces workspaces_;
  std::vector<Buffer<float>> scratch_;  // by thread
  std::vector<SliceLoss> losses_;
};

}  // namespace gradfold
