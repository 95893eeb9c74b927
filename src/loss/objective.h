#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "core/parallel.h"
#include "data/targets.h"
#include "loss/link.h"

namespace gradfold {

// Arrays of (scores, rows). `hessians` is null where the objective's hessian is constant.
struct GradientArrays {
  const double* scores = nullptr;
  float* gradients = nullptr;
  float* hessians = nullptr;
};

class Objective {
 public:
  enum class Kind { kRegression, kBinary, kMulticlass };

  // `name` is a value of the option `objective`. A regression has 0 classes.
  Objective(std::string_view name, size_t classes);

  Kind kind() const { return kind_; }
  size_t scores() const { return scores_; }  // for each row
  Link link() const;

  // Whether every row's hessian is 1.
  bool has_unit_hessian(const Targets& targets) const;

  // The most that one tree may move a score. Where a classifier is confident and wrong the hessian
  // is tiny, and an unbounded Newton step overshoots so far that training never recovers.
  double largest_step() const { return kind_ == Kind::kRegression ? HUGE_VAL : 4; }

  // The constant scores with the least loss.
  std::vector<double> starting_scores(const Targets& targets) const;

  // Weighted derivatives of the loss with respect to each score.
  void gradients(const Targets& targets, Range rows, GradientArrays arrays) const;

 private:
  Kind kind_;
  size_t scores_;
};

}  // namespace gradfold
