#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/buffer.h"

namespace gradfold::kernels {

// Ascending edges, arranged for a search without branches.
class EdgeSearch {
 public:
  static constexpr size_t kFan = 16;

  EdgeSearch() : EdgeSearch(std::span<const double>()) {}
  explicit EdgeSearch(std::span<const double> edges);

  // 0 for NaN, and otherwise 1 + the number of edges below the value.
  void rank(std::span<const double> values, uint8_t* ranks) const;
  void rank(std::span<const double> values, uint16_t* ranks) const;

 private:
  // A tree of kFan entries a node, level after level. An entry is the last edge below it, and
  // infinity pads the ends.
  Buffer<double> nodes_;
  size_t levels_ = 1;
};

}  // namespace gradfold::kernels
