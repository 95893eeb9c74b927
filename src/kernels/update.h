// The optimisers, for the public sparse updates and for networks alike.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "gradfold/ops.h"
#include "kernels/prefetch.h"

namespace gradfold::kernels {

struct UpdateRule {
  ops::Optimizer optimizer = ops::Optimizer::kSgd;
  double rate = 0;   // with Adam's correction of bias included
  double beta1 = 0;  // for SGD, the momentum
  double beta2 = 0;
  double epsilon = 0;
  double shrink = 1;  // multiplies the weights first: decay, apart from the gradient
  double clip = std::numeric_limits<double>::infinity();

  bool uses_means() const {
    return optimizer != ops::Optimizer::kAdagrad &&
           (beta1 > 0 || optimizer == ops::Optimizer::kAdam);
  }
  bool uses_squares() const { return optimizer != ops::Optimizer::kSgd; }
};

// Rows of `width`, with no gaps. State that the rule does not use may be null.
template <class T>
struct UpdateArrays {
  T* weights = nullptr;
  T* means = nullptr;
  T* squares = nullptr;
  size_t width = 0;
};

// `rows` are distinct, and `gradients` is (rows, width).
void update_rows(const UpdateRule& rule, const UpdateArrays<float>& arrays,
                 std::span<const uint32_t> rows, const float* gradients);
void update_rows(const UpdateRule& rule, const UpdateArrays<double>& arrays,
                 std::span<const uint32_t> rows, const double* gradients);

// Starts to fetch what update_rows will need.
template <class T>
[[gnu::always_inline]] inline void prefetch_rows(const UpdateArrays<T>& arrays,
                                                 std::span<const uint32_t> rows) {
  for (const T* array : {arrays.weights, arrays.means, arrays.squares}) {
    if (array == nullptr) continue;
    for (const size_t row : rows) prefetch_row(array + row * arrays.width, arrays.width);
  }
}

}  // namespace gradfold::kernels
