#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/parallel.h"
#include "dataset/targets.h"
#include "gradfold/train.h"
#include "kernels/sort.h"
#include "loss/link.h"
#include "loss/pointwise.h"

namespace gradfold {

// What is known of a value of the option `objective`.
struct ObjectiveSpec {
  enum class Form { kPointwise, kSoftmax, kExposure, kRanking, kSurvival };
  enum class Target { kAmount, kClass, kFraction, kRelevance, kHazard, kLifetime };

  std::string_view name;
  Target target;
  PointLoss::Kind loss;
  Link::Kind link;
  std::string_view metrics;  // the usual ones, the first of which is the loss
  TargetRange range = {};
  Form form = Form::kPointwise;

  // Whether its target columns, one or two, describe one time that may be censored.
  bool is_survival() const { return form == Form::kSurvival; }
};

// A name that is not an objective of trees gets the entry of "regression".
const ObjectiveSpec& objective_spec(std::string_view name);

// The values that the objective in `options` can learn.
TargetRange target_range(const LossSpec& options);

inline constexpr double kUsualAlpha = 0.9;

// The option `alpha`, ascending.
std::vector<double> alpha_values(const LossSpec& options);

// Arrays of (scores, rows). `hessians` is null where the objective's hessian is constant.
struct GradientArrays {
  const double* scores = nullptr;
  float* gradients = nullptr;
  float* hessians = nullptr;
};

// What gradients depend on besides the scores.
struct Round {
  uint64_t seed = 0;
  size_t number = 0;
  double learning_rate = 0;
  // By position, and empty at first. If given, they are added to the scores and then take a step.
  std::vector<double>* position_biases = nullptr;
  // Whether a softmax takes its exponentials in single precision, which is twice as fast.
  bool in_floats = false;
};

// The losses of pointwise.h over a slice of rows, vectorised in gradient_loops.cpp.
void pointwise_gradients(PointLoss loss, size_t output, const Targets& targets, Range rows,
                         GradientArrays arrays);
void softmax_gradients(size_t classes, const Targets& targets, Range rows, GradientArrays arrays,
                       bool in_floats = false);

class Objective {
 public:
  // Anything but a classifier has 0 classes. `custom` must outlive it.
  Objective(std::string_view name, size_t classes, size_t target_columns = 1,
            const LossSpec& options = {}, const Custom* custom = nullptr);

  size_t scores() const { return scores_; }  // for each row
  Link link() const;

  // One loss for each score, if the objective is pointwise.
  const std::vector<PointLoss>& losses() const { return losses_; }
  // Whether a row's derivatives are those of losses(), or of the softmax, at its own target.
  bool is_rowwise() const;
  // Whether target_unit() tells the size of the hessians, so that a penalty can be scaled to them.
  bool has_known_curvature() const;
  // Whether gradients() changes the round's biases, so that a resumed run must call it again.
  bool learns_biases() const { return learns_biases_; }

  // Whether every row's hessian is 1.
  bool has_unit_hessian(const Targets& targets) const;

  // The most that one tree may move a score. Where a model is confident and wrong the hessian is
  // tiny, and an unbounded Newton step overshoots so far that training never recovers.
  double largest_step() const;

  // The size of a row's hessian that comes from the size of the targets, apart from its weight.
  double target_unit(const Targets& targets) const;
  // The size of a row's weighted hessian, or 1 where that is ordinary.
  double hessian_unit(const Targets& targets) const;

  // Call it once with the training targets, before the functions below.
  // Huber's Newton step is at most alpha, so it would never reach targets that lie many times that
  // from their mean. For those, this makes leaves and starting scores come from medians.
  void adapt_to(const Targets& targets);

  // If set, a leaf's best value is this quantile of its residuals, and not a Newton step.
  std::optional<double> leaf_quantile(size_t output) const;
  // The training targets, as the values and weights that such a quantile is of.
  const Targets& leaf_targets(const Targets& targets) const;
  // The leaf then moves by its residuals' mean distance from that quantile, each clamped to this.
  double leaf_reach() const { return by_medians_ ? losses_.front().parameter : 0; }

  // The constant scores with the least loss. They are 0 where a custom loss or offsets say what to
  // start at, unless the offsets of a log link miss the targets a thousandfold.
  std::vector<double> starting_scores(const Targets& targets) const;

  // Weighted derivatives of the loss with respect to each score.
  void gradients(const Context& context, const Targets& targets, GradientArrays arrays,
                 const Round& round = {}) const;

 private:
  std::vector<double> loss_parameters(size_t target_columns) const;
  // The gradients for targets as they are fitted, and with any biases in the scores.
  void derive(const Context& context, const Targets& targets, GradientArrays arrays,
              const Round& round) const;
  double starting_score(const Targets& targets, size_t output) const;
  double log_shift_from_offsets(const Targets& targets, size_t output) const;

  const ObjectiveSpec& spec_;
  LossSpec options_;
  size_t scores_;
  std::vector<PointLoss> losses_;
  const Custom* custom_;
  double scale_ = 1;  // the option `sigmoid`, where it applies
  bool fits_roots_ = false;
  bool by_medians_ = false;
  bool learns_biases_ = false;
  std::optional<Targets> roots_;     // the training targets' signed square roots
  std::optional<Targets> relative_;  // those that are fitted, with weights divided by their sizes
};

// A quantile of the keys, weighted by the values. A tie gives the midpoint. Reorders the items.
double weighted_quantile(std::span<kernels::Keyed> items, double level, bool all_weights_equal);

}  // namespace gradfold
