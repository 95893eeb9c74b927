#pragma once

#include "kernels/matrix.h"

namespace gradfold::kernels {

struct Extent {
  size_t rows = 0;
  size_t width = 0;
};

// Where a result goes: over what is there, or added to it.
struct Destination {
  Rows rows;
  bool add = false;
};

// to = scale × a, times b if that is not null.
void combine(Extent extent, Destination to, ConstRows a, float scale = 1, ConstRows b = {});

// Adds the rows to `sum`, in order.
void add_up_rows(Extent extent, ConstRows rows, float* sum);

// `extent` is that of `from`.
void transpose(Extent extent, ConstRows from, Rows to);

// The clipped activations keep to the range from 0 to 1.
enum class Activation { kRelu, kClippedRelu, kSquaredClippedRelu, kSigmoid, kTanh, kSilu };

void activate(Activation activation, Extent extent, Rows out, ConstRows in);

constexpr bool derives_from_input(Activation activation) {
  return activation == Activation::kSquaredClippedRelu || activation == Activation::kSilu;
}

// `known` is the output, or the input if derives_from_input(). At a kink the derivative is 0.
void activate_backward(Activation activation, Extent extent, Destination in_gradient,
                       ConstRows known, ConstRows out_gradient);

// multiply_transposed_b for one column, with the activation applied to a.
void project(Activation activation, const Product& product);
// The backward pass of project(). It adds to `weights_gradient`. Either destination may be null.
void project_backward(Activation activation, Extent extent, ConstRows in, const float* weights,
                      ConstRows out_gradient, float* weights_gradient, Destination in_gradient);

// out = scale × f(a) × f(b), where f is the activation and each row of `in` is a and then b.
// `extent` is that of the output.
void multiply_halves(Activation activation, Extent extent, Rows out, ConstRows in, float scale);
void multiply_halves_backward(Activation activation, Extent extent, Destination in_gradient,
                              ConstRows in, ConstRows out_gradient, float scale);

bool all_finite(const float* values, size_t count);

}  // namespace gradfold::kernels
