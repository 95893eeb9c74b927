// Losses and metrics of times that may be censored. The targets are those of dataset/lifetimes.h.
#pragma once

#include "dataset/lifetimes.h"
#include "loss/objective.h"

namespace gradfold {

// Cox's partial likelihood, with Breslow's rule for ties: the rows at risk at an event are all
// whose time is no earlier. A score is the logarithm of a hazard ratio. Both functions need every
// row.
void cox_gradients(const Context& context, const Targets& targets, GradientArrays arrays);
// The mean over the events of the negative log likelihood.
double cox_loss(const Targets& targets, const double* ratios);

// Harrell's index: of the pairs in which one row is known to have ended first, the fraction in
// which that row has the lower `direction` × prediction. A tie counts half. It needs every row.
double concordance(const Targets& targets, const double* predictions, double direction);

// The accelerated failure time model: the logarithm of a time is the score plus scale × noise.
class AftLoss {
 public:
  explicit AftLoss(const LossSpec& options);

  double scale() const { return scale_; }
  bool is_normal() const { return noise_ == Noise::kNormal; }

  // The negative log likelihood, and its derivatives with respect to the score.
  struct Terms {
    double value = 0;
    double gradient = 0;
    double hessian = 0;
  };
  Terms at(double score, Lifetime life) const;

  void gradients(const Targets& targets, Range rows, GradientArrays arrays) const;
  double best_constant(const Targets& targets) const;

 private:
  enum class Noise { kNormal, kLogistic, kExtreme };

  // These take values of the noise, and give derivatives with respect to its centre.
  Terms exactly(double z) const;
  Terms between(double low, double high) const;
  double log_above(double z) const;
  double log_below(double z) const;

  Noise noise_;
  double scale_;
};

}  // namespace gradfold
