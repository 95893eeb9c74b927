#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gradfold::kernels {

// Ascending edges, arranged for a search without branches.
class EdgeSearch {
 public:
  EdgeSearch() : EdgeSearch(std::span<const double>()) {}
  explicit EdgeSearch(std::span<const double> edges);

  // 0 for NaN, and otherwise 1 + the number of edges below the value.
  void rank(std::span<const double> values, uint8_t* ranks) const;
  void rank(std::span<const double> values, uint16_t* ranks) const;

 private:
  // A complete binary search tree in breadth-first order from index 1, padded with infinity.
  std::vector<double> tree_;
};

}  // namespace gradfold::kernels
