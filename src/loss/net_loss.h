#pragma once

#include <span>
#include <string_view>

#include "loss/link.h"

namespace gradfold {

// The losses of pointwise.h, for a network's outputs. Each is a mean over a row's outputs.
class NetLoss {
 public:
  // `objective` is that option's value. `scale` multiplies the outputs of sigmoid_mse, and
  // `power`, from 1 up, takes the place of its square.
  explicit NetLoss(std::string_view objective = "regression", double scale = 1, double power = 2);

  // Returns this loss with a share of each label spread over all classes. Throws if it has none.
  NetLoss smoothed(double share) const;

  size_t targets(size_t outputs) const { return kind_ == Kind::kMulticlass ? 1 : outputs; }
  Link link(size_t outputs) const;

  // Throws unless every target suits the loss.
  void check(std::span<const float> targets, size_t outputs) const;

  // Returns the row's loss. If `gradient` is not null, writes the derivatives times `weight`.
  double of_row(std::span<const float> outputs, const float* targets, double weight,
                float* gradient) const;

 private:
  enum class Kind { kRegression, kBinary, kMulticlass, kSigmoidSquared };

  Kind kind_;
  double scale_;
  double power_;
  double smoothing_ = 0;
};

}  // namespace gradfold
