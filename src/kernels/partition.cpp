#include "kernels/partition.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/partition.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// For each set of 8 lanes, the byte shuffle that moves them to the front. Highway's own Compress
// copies its table on every call when built with GCC 12.
alignas(16) inline constexpr auto kPackLanes = [] {
  std::array<std::array<uint16_t, 8>, 256> table{};
  for (unsigned lanes = 0; lanes < 256; ++lanes) {
    unsigned packed = 0;
    for (unsigned lane = 0; lane < 8; ++lane) {
      if ((lanes >> lane & 1) != 0) table[lanes][packed++] = 0x0100 + 0x0202 * lane;
    }
  }
  return table;
}();

// A row goes right if its key − shift, wrapping, is above `limit`.
size_t split_by_keys(uint16_t* rows, size_t count, const uint16_t* keys, uint16_t shift,
                     uint16_t limit, uint16_t* right) {
  size_t lefts = 0;
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<uint16_t, 8> d;
  for (; i + 8 <= count; i += 8) {
    const auto batch = hn::LoadU(d, rows + i);
    const auto key = hn::Sub(hn::LoadU(d, keys + i), hn::Set(d, shift));
    std::array<uint8_t, 8> mask;
    hn::StoreMaskBits(d, hn::Eq(hn::Min(key, hn::Set(d, limit)), key), mask.data());
    const size_t left_lanes = mask[0];
    hn::StoreU(hn::TableLookupBytes(batch, hn::Load(d, kPackLanes[255 - left_lanes].data())), d,
               right + (i - lefts));
    hn::StoreU(hn::TableLookupBytes(batch, hn::Load(d, kPackLanes[left_lanes].data())), d,
               rows + lefts);
    lefts += hwy::PopCount(left_lanes);
  }
#endif
  for (; i < count; ++i) {
    const uint16_t row = rows[i];
    right[i - lefts] = row;
    rows[lefts] = row;
    lefts += static_cast<uint16_t>(keys[i] - shift) <= limit ? 1 : 0;
  }
  std::copy_n(right, count - lefts, rows + lefts);
  return lefts;
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(split_by_keys);

// The bins are fetched in a loop of their own, so that many cache misses overlap.
template <class Bin>
size_t partition_rows(std::span<uint16_t> rows, const Bin* bins, const BinRule& rule,
                      uint16_t* __restrict keys) {
  const size_t count = rows.size();
  uint16_t shift = 0;
  uint16_t limit = 0;
  if (const uint8_t* goes_right = rule.goes_right) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) keys[i] = goes_right[bins[rows[i]]];
  } else {
    if (count > 0 && size_t{rows.back()} - rows.front() + 1 == count) {
      std::copy_n(bins + rows.front(), count, keys);
    } else {
#pragma GCC unroll 8
      for (size_t i = 0; i < count; ++i) keys[i] = bins[rows[i]];
    }
    shift = rule.missing_left ? 0 : 1;  // wraps bin 0 round to the top
    limit = static_cast<uint16_t>(rule.last_left - shift);
  }
  return HWY_DYNAMIC_DISPATCH(split_by_keys)(rows.data(), count, keys, shift, limit, keys + count);
}

template size_t partition_rows(std::span<uint16_t>, const uint8_t*, const BinRule&, uint16_t*);
template size_t partition_rows(std::span<uint16_t>, const uint16_t*, const BinRule&, uint16_t*);

}  // namespace gradfold::kernels
#endif
