#include "loss/net_loss.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "loss/pointwise.h"

namespace gradfold {
namespace {

template <class Loss>
double pointwise(std::span<const float> outputs, const float* targets, double scale, double weight,
                 float* gradient, double smoothing = 0) {
  const auto count = static_cast<double>(outputs.size());
  const auto target = [&](size_t i) { return targets[i] + smoothing * (0.5 - targets[i]); };
  const double factor = Loss::kValueSlope * scale * weight / count;
  for (size_t i = 0; gradient != nullptr && i < outputs.size(); ++i)
    gradient[i] = static_cast<float>(factor * Loss::at(scale * outputs[i], target(i)).gradient);
  double sum = 0;
  for (size_t i = 0; i < outputs.size(); ++i) sum += Loss::value(scale * outputs[i], target(i));
  return sum / count;
}

double sigmoid_power(std::span<const float> outputs, const float* targets, double scale,
                     double power, double weight, float* gradient) {
  const auto count = static_cast<double>(outputs.size());
  double sum = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const double p = sigmoid(scale * outputs[i]);
    const double error = p - targets[i];
    const bool is_off = std::fabs(error) > 1e-30;
    const double loss = is_off ? portable_exp(power * portable_log(std::fabs(error))) : 0;
    const double slope = is_off ? power * loss / error * p * (1 - p) * scale : 0;
    if (gradient != nullptr) gradient[i] = static_cast<float>(weight * slope / count);
    sum += loss + 0 * outputs[i];  // NaN if the output is not finite
  }
  return sum / count;
}

double softmax(std::span<const float> outputs, size_t label, double smoothing, double weight,
               float* gradient) {
  const double spread = smoothing / static_cast<double>(outputs.size());
  const double largest = *std::max_element(outputs.begin(), outputs.end());
  double total = 0;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const double term = portable_exp(outputs[k] - largest);
    total += term;
    if (gradient != nullptr) gradient[k] = static_cast<float>(term);
  }
  if (std::isnan(total)) return total;
  for (size_t k = 0; gradient != nullptr && k < outputs.size(); ++k) {
    const Derivatives slope =
        SoftmaxLoss::at(gradient[k] / total, spread + (k == label ? 1 - smoothing : 0), 2);
    gradient[k] = static_cast<float>(weight * slope.gradient);
  }
  double wanted = (1 - smoothing) * outputs[label];
  for (size_t k = 0; smoothing > 0 && k < outputs.size(); ++k) wanted += spread * outputs[k];
  return portable_log(total) + largest - wanted;
}

}  // namespace

NetLoss::NetLoss(std::string_view objective, double scale, double power)
    : kind_(objective == "binary"                                        ? Kind::kBinary
            : objective == "multiclass" || objective == "classification" ? Kind::kMulticlass
            : objective == "sigmoid_mse"                                 ? Kind::kSigmoidSquared
                                                                         : Kind::kRegression),
      scale_(scale),
      power_(power) {}

NetLoss NetLoss::smoothed(double share) const {
  if (share > 0 && kind_ != Kind::kBinary && kind_ != Kind::kMulticlass)
    fail_usage("label_smoothing is for classes, but this net learns numbers; leave it out");
  NetLoss loss = *this;
  loss.smoothing_ = share;
  return loss;
}

Link NetLoss::link(size_t outputs) const {
  if (kind_ == Kind::kRegression) return {};
  if (kind_ == Kind::kMulticlass) return {Link::Kind::kSoftmax};
  return {kind_ == Kind::kBinary && outputs == 1 ? Link::Kind::kBinary : Link::Kind::kSigmoid};
}

void NetLoss::check(std::span<const float> targets, size_t outputs) const {
  for (size_t i = 0; i < targets.size(); ++i) {
    const float target = targets[i];
    if (kind_ == Kind::kRegression) {
      if (!std::isfinite(target)) fail("row {}: the target is {}", i / outputs, target);
    } else if (kind_ != Kind::kMulticlass) {
      if (!(target >= 0 && target <= 1))
        fail("row {}: the target is {}, but must be from 0 to 1", i / outputs, target);
    } else if (!(target >= 0 && target < static_cast<float>(outputs)) ||
               target != std::floor(target)) {
      fail("row {}: the target is {}, but must be a class from 0 to {}", i, target, outputs - 1);
    }
  }
}

double NetLoss::of_row(std::span<const float> outputs, const float* targets, double weight,
                       float* gradient) const {
  switch (kind_) {
    case Kind::kRegression:
      return pointwise<SquaredLoss>(outputs, targets, 1, weight, gradient);
    case Kind::kBinary:
      return pointwise<LogisticLoss>(outputs, targets, 1, weight, gradient, smoothing_);
    case Kind::kSigmoidSquared:
      if (power_ != 2) return sigmoid_power(outputs, targets, scale_, power_, weight, gradient);
      return pointwise<SigmoidSquaredLoss>(outputs, targets, scale_, weight, gradient);
    case Kind::kMulticlass:
      break;
  }
  return softmax(outputs, static_cast<size_t>(*targets), smoothing_, weight, gradient);
}

}  // namespace gradfold
