#pragma once

#include <span>

namespace gradfold::kernels {

struct alignas(16) Keyed {
  double value = 0;
  double key = 0;
};

// Ascending, with −0 turned into 0. Neither function takes NaN.
void sort_values(std::span<double> keys);

// By key and then by value, so the result does not depend on the order of the input.
void sort_keyed(std::span<Keyed> items);

}  // namespace gradfold::kernels
