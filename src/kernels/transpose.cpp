#include "kernels/transpose.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void columns_to_rows(std::span<const uint8_t* const> columns, size_t first, size_t count,
                     size_t stride, uint8_t* panel) {
  size_t row = first;
#if HWY_TARGET != HWY_SCALAR
  constexpr size_t kTile = kTransposeTile;
  const hn::FixedTag<uint8_t, kTile> d;
  for (; row + kTile <= first + count; row += kTile) {
    for (size_t left = 0; left < columns.size(); left += kTile) {
      hn::Vec<decltype(d)> tile[kTile];
      for (size_t i = 0; i < kTile; ++i) {
        tile[i] = hn::LoadU(d, columns[std::min(left + i, columns.size() - 1)] + row);
      }
      // Four perfect shuffles transpose 16 × 16.
#pragma GCC unroll 4
      for (int round = 0; round < 4; ++round) {
        hn::Vec<decltype(d)> shuffled[kTile];
        for (size_t i = 0; i < kTile / 2; ++i) {
          shuffled[2 * i] = hn::InterleaveLower(d, tile[i], tile[i + kTile / 2]);
          shuffled[2 * i + 1] = hn::InterleaveUpper(d, tile[i], tile[i + kTile / 2]);
        }
        for (size_t i = 0; i < kTile; ++i) tile[i] = shuffled[i];
      }
      for (size_t i = 0; i < kTile; ++i) hn::StoreU(tile[i], d, panel + (row + i) * stride + left);
    }
  }
#endif
  for (; row < first + count; ++row) {
    for (size_t c = 0; c < columns.size(); ++c) panel[row * stride + c] = columns[c][row];
  }
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(columns_to_rows);

void columns_to_rows(std::span<const uint8_t* const> columns, size_t first, size_t count,
                     size_t stride, uint8_t* panel) {
  HWY_DYNAMIC_DISPATCH(columns_to_rows)(columns, first, count, stride, panel);
}

}  // namespace gradfold::kernels
#endif
