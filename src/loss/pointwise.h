// Each loss's derivatives for one row. Plain arithmetic without branches, so that the same
// definition vectorises and gives the same bits everywhere.
#pragma once

#include "core/portable_math.h"

namespace gradfold {

struct Derivatives {
  double gradient;
  double hessian;
};

[[gnu::always_inline]] inline double sigmoid(double score) {
  return 1 / (1 + portable_exp(-score));
}

struct SquaredLoss {
  [[gnu::always_inline]] static Derivatives at(double score, double target) {
    return {score - target, 1};
  }
};

struct LogisticLoss {
  [[gnu::always_inline]] static Derivatives at(double score, double target) {
    const double p = sigmoid(score);
    return {p - target, p * (1 - p)};
  }
};

// For one class, given its softmax probability. Adding a constant to every class's score changes
// nothing, and the factor K / (K − 1) makes up for the steps that trees take in that direction.
struct SoftmaxLoss {
  [[gnu::always_inline]] static Derivatives at(double p, double target, double classes) {
    return {p - target, classes / (classes - 1) * p * (1 - p)};
  }
};

}  // namespace gradfold
