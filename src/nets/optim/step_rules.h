// Turns the options into each parameter's update rule for one step.
#pragma once

#include <vector>

#include "kernels/update.h"
#include "nets/graph/blueprint.h"

namespace gradfold {

class StepRules {
 public:
  // Throws if the options name a layer that is not there.
  StepRules(const Blueprint& blueprint, const FitSpec& options);

  bool is_frozen(size_t parameter) const { return parameters_[parameter].frozen; }
  bool follows_epochs() const { return options_.schedule != Schedule::kConstant; }
  // Ranger keeps slow weights, and after some updates both kinds meet halfway.
  bool has_slow_weights() const { return options_.optimizer == NetOptimizer::kRanger; }
  bool meets_after(uint64_t updates) const { return has_slow_weights() && updates % 6 == 0; }

  // Returns the schedule's factor on every rate. `step` counts from 1, and `epoch` from 0.
  double rate_factor(uint64_t step, double epoch) const;
  // `updates` counts the parameter's updates from 1, this one included.
  kernels::UpdateRule rule(size_t parameter, double rate_factor, uint64_t updates) const;

 private:
  struct Own {
    double rate;
    double weight_decay;
    double clip;
    bool frozen;
  };

  NetSpec options_;
  std::vector<Own> parameters_;
};

}  // namespace gradfold
