#include "loss/objective.h"

#include <algorithm>
#include <array>

#include "core/exact_sum.h"
#include "loss/pointwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "loss/objective.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The compiler vectorises these loops once for each target.
HWY_BEFORE_NAMESPACE();
namespace gradfold::HWY_NAMESPACE {

constexpr size_t kTile = 256;

// Stores derivatives_of(i), weighted, for the rows of `tile`.
template <class DerivativesOf>
HWY_INLINE void store(const Targets& targets, Range tile, float* gradients, float* hessians,
                      const DerivativesOf& derivatives_of) {
  std::array<double, kTile> weights;
  if (targets.weights.empty()) {
    weights.fill(1);
  } else {
    std::copy_n(&targets.weights[tile.begin], tile.size(), weights.begin());
  }
  std::array<float, kTile> gradient;
  std::array<float, kTile> hessian;
  for (size_t i = 0; i < tile.size(); ++i) {
    const Derivatives derivatives = derivatives_of(i);
    gradient[i] = static_cast<float>(derivatives.gradient * weights[i]);
    hessian[i] = static_cast<float>(derivatives.hessian * weights[i]);
  }
  std::copy_n(gradient.begin(), tile.size(), gradients + tile.begin);
  if (hessians != nullptr) std::copy_n(hessian.begin(), tile.size(), hessians + tile.begin);
}

template <class Loss>
void pointwise_tile(const Targets& targets, Range tile, GradientArrays arrays) {
  const double* scores = arrays.scores + tile.begin;
  const double* values = &targets.values[tile.begin];
  store(targets, tile, arrays.gradients, arrays.hessians,
        [=](size_t i) HWY_ATTR { return Loss::at(scores[i], values[i]); });
}

void softmax_tile(size_t classes, const Targets& targets, Range tile, GradientArrays arrays) {
  const size_t rows = targets.rows();
  std::array<double, kTile> largest;
  std::array<double, kTile> total{};
  std::copy_n(arrays.scores + tile.begin, tile.size(), largest.begin());
  for (size_t k = 1; k < classes; ++k) {
    const double* scores = arrays.scores + k * rows + tile.begin;
    for (size_t i = 0; i < tile.size(); ++i)
      largest[i] = scores[i] > largest[i] ? scores[i] : largest[i];
  }
  // The exponentials wait in the gradient array until their total is known.
  for (size_t k = 0; k < classes; ++k) {
    const double* scores = arrays.scores + k * rows + tile.begin;
    float* exponentials = arrays.gradients + k * rows + tile.begin;
    for (size_t i = 0; i < tile.size(); ++i) {
      exponentials[i] = static_cast<float>(portable_exp(scores[i] - largest[i]));
      total[i] += exponentials[i];
    }
  }
  const double* labels = &targets.values[tile.begin];
  const auto class_count = static_cast<double>(classes);
  for (size_t k = 0; k < classes; ++k) {
    const float* exponentials = arrays.gradients + k * rows + tile.begin;
    const auto label = static_cast<double>(k);
    store(targets, tile, arrays.gradients + k * rows, arrays.hessians + k * rows,
          [&](size_t i) HWY_ATTR {
            return SoftmaxLoss::at(exponentials[i] / total[i], labels[i] == label ? 1 : 0,
                                   class_count);
          });
  }
}

void gradients(const Objective& objective, const Targets& targets, Range rows,
               GradientArrays arrays) {
  for (size_t first = rows.begin; first < rows.end; first += kTile) {
    const Range tile{first, std::min(first + kTile, rows.end)};
    switch (objective.kind()) {
      case Objective::Kind::kRegression:
        pointwise_tile<SquaredLoss>(targets, tile, arrays);
        break;
      case Objective::Kind::kBinary:
        pointwise_tile<LogisticLoss>(targets, tile, arrays);
        break;
      case Objective::Kind::kMulticlass:
        softmax_tile(objective.scores(), targets, tile, arrays);
        break;
    }
  }
}

}  // namespace gradfold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold {

HWY_EXPORT(gradients);

Objective::Objective(std::string_view name, size_t classes)
    : kind_(name == "binary"       ? Kind::kBinary
            : name == "multiclass" ? Kind::kMulticlass
                                   : Kind::kRegression),
      scores_(kind_ == Kind::kMulticlass ? classes : 1) {}

Link Objective::link() const {
  constexpr std::array kLinks{Link::Kind::kIdentity, Link::Kind::kBinary, Link::Kind::kSoftmax};
  return {kLinks[static_cast<size_t>(kind_)]};
}

bool Objective::has_unit_hessian(const Targets& targets) const {
  return kind_ == Kind::kRegression && targets.weights.empty();
}

std::vector<double> Objective::starting_scores(const Targets& targets) const {
  if (kind_ == Kind::kRegression) {
    ExactSum sum;
    ExactSum weight;
    for (size_t row = 0; row < targets.rows(); ++row) {
      sum.add(targets.values[row] * targets.weight(row));
      weight.add(targets.weight(row));
    }
    return {sum.value() / weight.value()};
  }
  std::vector<ExactSum> class_weights(std::max<size_t>(scores_, 2));
  for (size_t row = 0; row < targets.rows(); ++row) {
    class_weights[static_cast<size_t>(targets.values[row])].add(targets.weight(row));
  }
  ExactSum total;
  for (const ExactSum& weight : class_weights) total.merge(weight);
  std::vector<double> log_shares;
  log_shares.reserve(class_weights.size());
  for (const ExactSum& weight : class_weights) {
    log_shares.push_back(portable_log(std::max(weight.value() / total.value(), 1e-15)));
  }
  if (kind_ == Kind::kBinary) return {log_shares[1] - log_shares[0]};
  return log_shares;
}

void Objective::gradients(const Targets& targets, Range rows, GradientArrays arrays) const {
  HWY_DYNAMIC_DISPATCH(gradients)(*this, targets, rows, arrays);
}

}  // namespace gradfold
#endif
