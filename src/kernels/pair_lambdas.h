#pragma once

#include <cstddef>

namespace gradfold::kernels {

// Sums are kept in this many lanes on every vector target, so their order is always the same.
inline constexpr size_t kPairLanes = 8;

// One query, best score first. Each array is padded with zeros to a multiple of kPairLanes.
struct RankedRows {
  size_t count;
  float* scores;  // minus the best score
  float* odds;    // exp(score)
  float* gains;   // as fractions of the best possible DCG
  float* discounts;
  float* gradients;
  float* hessians;
};

// Adds LambdaRank's derivatives for every pair whose better-ranked row is among the first `top`.
// Returns the total size of what it added to the gradients.
double add_pair_lambdas(const RankedRows& rows, size_t top);

}  // namespace gradfold::kernels
