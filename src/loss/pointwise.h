// Each loss's derivatives for one row. Plain arithmetic without branches, so that the same
// definition vectorises, runs on devices, and gives the same bits everywhere.
#pragma once

#include "core/portable_math.h"

namespace gradfold {

struct Derivatives {
  double gradient;
  double hessian;
};

// A loss's `value` is as it is usually reported, and has the derivative kValueSlope × gradient.
struct SquaredLoss {
  static constexpr double kValueSlope = 2;
  static double value(double score, double target) { return (score - target) * (score - target); }
  [[gnu::always_inline]] static constexpr Derivatives at(double score, double target) {
    return {score - target, 1};
  }
};

struct LogisticLoss {
  static constexpr double kValueSlope = 1;
  static double value(double score, double target) {
    const double size = score < 0 ? -score : score;
    return (score + size) / 2 - score * target + portable_log(1 + portable_exp(-size));
  }
  [[gnu::always_inline]] static constexpr Derivatives at(double score, double target) {
    const double p = sigmoid(score);
    return {p - target, p * (1 - p)};
  }
};

// The logistic loss of `scale` × score, for one class against the rest.
struct OneClassLoss {
  double scale;
  double label;
  double class_weight;  // a factor on the rows of that class
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    const Derivatives plain = LogisticLoss::at(scale * score, target == label ? 1 : 0);
    const double factor = target == label ? class_weight * scale : scale;
    return {factor * plain.gradient, factor * scale * plain.hessian};
  }
};

// The cross entropy of the chance that a row sees any event, where the softplus of the score is the
// rate of events. A row's weight is the length of its exposure to them, and not a factor.
struct ExposureLoss {
  static constexpr double chance(double rate, double exposure) {
    const double events = rate * exposure;
    return events < 1e-5 ? events * (1 - events * (0.5 - events / 6)) : 1 - portable_exp(-events);
  }
  static constexpr Derivatives at(double score, double target, double exposure) {
    score = score < -300 ? -300 : score;  // keeps the chance above 0
    const double p = chance(softplus(score), exposure) + 1e-300;
    const double slope = exposure * sigmoid(score);  // of the number of events
    const double gradient = slope - target * (slope / p);
    const double hessian =
        gradient * sigmoid(-score) + target * (1 - p) * (slope / p) * (slope / p);
    return {gradient, hessian > 0 ? hessian : 0};
  }
};

// The squared error of a probability, as chess engines train on. The hessian is Gauss-Newton's.
struct SigmoidSquaredLoss {
  static constexpr double kValueSlope = 2;
  // The last term makes the loss NaN if the score is infinite.
  static double value(double score, double target) {
    return SquaredLoss::value(sigmoid(score), target) + 0 * score;
  }
  [[gnu::always_inline]] static constexpr Derivatives at(double score, double target) {
    const double p = sigmoid(score);
    const double slope = p * (1 - p);
    return {(p - target) * slope, slope * slope};
  }
};

// For one class, given its softmax probability. Adding a constant to every class's score changes
// nothing, and the factor K / (K − 1) makes up for the steps that trees take in that direction.
struct SoftmaxLoss {
  // Rounded to a float, since it is kept in the gradient array until the row's total is known.
  [[gnu::always_inline]] static constexpr float exponential(double score, double largest) {
    return static_cast<float>(portable_exp(score - largest));
  }
  [[gnu::always_inline]] static constexpr Derivatives at(double p, double target, double classes) {
    return {p - target, classes / (classes - 1) * p * (1 - p)};
  }
};

// Squared for errors well below `reach`, and absolute for those well above.
struct FairLoss {
  double reach;
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    const double error = score - target;
    const double share = reach / (reach + (error < 0 ? -error : error));
    return {error * share, share * share};
  }
};

// These three have no curvature to speak of, so their hessian is 1.
struct HuberLoss {
  double reach;
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    const double error = score - target;
    return {error > reach ? reach : error < -reach ? -reach : error, 1};
  }
};

struct QuantileLoss {
  double level;
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    return {score > target ? 1 - level : score < target ? -level : 0, 1};
  }
};

// The absolute error as a fraction of the target's size, which counts as 1 at least.
struct RelativeLoss {
  [[gnu::always_inline]] static constexpr double size(double target) {
    return target > 1 ? target : target < -1 ? -target : 1;
  }
  [[gnu::always_inline]] static constexpr Derivatives at(double score, double target) {
    return {(score > target ? 1 : score < target ? -1 : 0) / size(target), 1};
  }
};

// The score of the next three is the logarithm of the mean.
struct PoissonLoss {
  double caution;  // divides the steps, since the curvature grows fast above the score
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    const double mean = portable_exp(score);
    return {mean - target, caution * mean};
  }
};

struct GammaLoss {
  [[gnu::always_inline]] static constexpr Derivatives at(double score, double target) {
    const double ratio = target * portable_exp(-score);
    return {1 - ratio, ratio};
  }
};

struct TweedieLoss {
  double power;
  [[gnu::always_inline]] constexpr Derivatives at(double score, double target) const {
    const double pull = target * portable_exp((1 - power) * score);
    const double push = portable_exp((2 - power) * score);
    return {push - pull, (power - 1) * pull + (2 - power) * push};
  }
};

// The loss of one score against one target, chosen at run time.
struct PointLoss {
  enum Kind {
    kSquared,
    kLogistic,
    kHuber,
    kQuantile,
    kPoisson,
    kGamma,
    kTweedie,
    kFair,
    kRelative,
    kOneClass
  };

  Kind kind = kSquared;
  double parameter = 0;
  double label = 1;  // this and the next are for kOneClass
  double class_weight = 1;

  template <class Visit>
  [[gnu::always_inline]] constexpr auto visit(const Visit& visit) const {
    // clang-format off
    switch (kind) {
      case kLogistic: return visit(LogisticLoss{});
      case kHuber: return visit(HuberLoss{parameter});
      case kQuantile: return visit(QuantileLoss{parameter});
      case kPoisson: return visit(PoissonLoss{parameter});
      case kGamma: return visit(GammaLoss{});
      case kTweedie: return visit(TweedieLoss{parameter});
      case kFair: return visit(FairLoss{parameter});
      case kRelative: return visit(RelativeLoss{});
      case kOneClass: return visit(OneClassLoss{parameter, label, class_weight});
      case kSquared: break;
    }
    // clang-format on
    return visit(SquaredLoss{});
  }
};

}  // namespace gradfold
