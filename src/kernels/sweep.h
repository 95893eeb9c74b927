// Finds the leaves of a block of rows with no branch and no gather: every node of the tree is
// tested for every row, a vector of bytes at a time. Leaves are numbered from left to right, and a
// row carries the number of the leftmost leaf below the node that it has reached.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace gradfold::kernels {

inline constexpr size_t kSweepRows = 256;
inline constexpr size_t kSweepMaxLeaves = 256;

// A row at `leaf` moves to `right_leaf` if (its byte in the plane & mask) > limit, as signed bytes.
struct SweepNode {
  uint32_t plane = 0;
  int8_t mask = -1;
  int8_t limit = 0;
  uint8_t leaf = 0;
  uint8_t right_leaf = 0;
};

// `nodes` lists parents before children, and left subtrees before right ones. `planes` is
// (planes, kSweepRows), aligned to 64 bytes. Writes each row's leaf to leaves[kSweepRows], which is
// aligned too.
void sweep_tree(std::span<const SweepNode> nodes, const int8_t* planes, uint8_t* leaves);

}  // namespace gradfold::kernels
