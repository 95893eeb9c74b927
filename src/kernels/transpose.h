#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace gradfold::kernels {

inline constexpr size_t kTransposeTile = 16;

// panel[row × stride + c] = columns[c][row] for the rows from `first`. `stride` is a multiple of
// kTransposeTile; the bytes of a row past the last column are unspecified.
void columns_to_rows(std::span<const uint8_t* const> columns, size_t first, size_t count,
                     size_t stride, uint8_t* panel);

}  // namespace gradfold::kernels
