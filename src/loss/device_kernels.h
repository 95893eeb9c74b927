// Objective gradients on a device. Null weights are all 1, and null hessians are not wanted.
#pragma once

#include "device/device.h"
#include "loss/pointwise.h"

namespace gradfold {

struct GradientKernel {
  static constexpr const char* kName = "gradients";

  PointLoss loss;
  size_t classes;  // if above 0 the loss is the softmax, and the arrays are (classes, rows)
  size_t rows;
  const double* scores;
  const double* targets;
  const double* weights;
  float* gradients;
  float* hessians;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, rows, [&](size_t row) {
      if (classes > 0) return softmax(row);
      store(row, row,
            loss.visit([&](auto chosen) { return chosen.at(scores[row], targets[row]); }));
    });
  }

  constexpr void store(size_t row, size_t at, Derivatives derivatives) const {
    const double weight = weights != nullptr ? weights[row] : 1;
    gradients[at] = static_cast<float>(derivatives.gradient * weight);
    if (hessians != nullptr) hessians[at] = static_cast<float>(derivatives.hessian * weight);
  }

  constexpr void softmax(size_t row) const {
    const size_t end = classes * rows;
    double largest = scores[row];
    for (size_t at = row; at < end; at += rows)
      largest = scores[at] > largest ? scores[at] : largest;
    double total = 0;
    for (size_t at = row; at < end; at += rows)
      total += gradients[at] = SoftmaxLoss::exponential(scores[at], largest);
    for (size_t k = 0; k < classes; ++k) {
      const size_t at = k * rows + row;
      store(row, at,
            SoftmaxLoss::at(gradients[at] / total, targets[row] == static_cast<double>(k) ? 1 : 0,
                            static_cast<double>(classes)));
    }
  }
};

}  // namespace gradfold
