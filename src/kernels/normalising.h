// The sums and the straight lines that normalisation needs, on one image.
#pragma once

#include "kernels/image.h"

namespace gradfold::kernels {

// Adds each channel's sum of a to `sums`, and of a × b to `products`.
void add_up_products(Shape shape, View a, View b, float* sums, float* products);

// An image's part in a sum, with a factor for each channel.
struct Scaled {
  View image;
  const float* factors = nullptr;
};
enum class Writing { kPlain, kRelu, kAdding };
// to = a + b + offsets. The second term may be absent.
void add_scaled_channels(Shape shape, View to, Writing writing, Scaled a, Scaled b,
                         const float* offsets);

// Rows that are each brought to a mean of 0 and a variance of 1, and then scaled by column.
struct NormalRows {
  Extent extent;
  Rows normal;  // the standard scores
  Rows scales;  // of one value each: 1 / the deviation
  const float* weights = nullptr;
};
void normalise_rows(const NormalRows& rows, Rows out, ConstRows in, const float* bias,
                    float epsilon);
void normalise_rows_backward(const NormalRows& rows, Destination in_gradient,
                             ConstRows out_gradient);

}  // namespace gradfold::kernels
