// Pooling, on one image.
#pragma once

#include <cstdint>

#include "kernels/image.h"

namespace gradfold::kernels {

// Every window holds at least one pixel of the image. There is no dilation.
struct Pooling {
  Shape in;
  Shape out;
  Window window;
};

inline constexpr int32_t kNowhere = -1;

// `where` is (out's pixels, channels), and gets the number of the first pixel that holds each
// largest value. With `relu`, a value that is not above 0 becomes 0, and its `where` kNowhere.
void max_pool(const Pooling& pooling, View in, View out, int32_t* where, bool relu);
// Padding counts as zeros.
void average_pool(const Pooling& pooling, View in, View out);

// These add to the input's gradient.
void max_pool_backward(const Pooling& pooling, View in_gradient, View out_gradient,
                       const int32_t* where);
void average_pool_backward(const Pooling& pooling, View in_gradient, View out_gradient);

}  // namespace gradfold::kernels
