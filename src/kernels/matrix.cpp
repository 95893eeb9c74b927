#include "kernels/matrix.h"

#include <algorithm>
#include <array>

#include "core/platform/cpu_limits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matrix.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

using Full = hn::ScalableTag<float>;
constexpr size_t kWide = kLanes<float>;

// Element (row, k) of a is at row × row_step + k × depth_step.
struct Steps {
  size_t row_step;
  size_t depth_step;
};

// Holds kRows × kVectors vectors of the result in registers.
template <size_t kRows, size_t kVectors, class D>
HWY_NOINLINE void outer_tile(D d, const Product& p, Steps steps, size_t row, size_t column) {
  constexpr size_t kStep = hn::MaxLanes(D());
  Tile<kRows, kVectors, D> tile;
  tile.set([&](size_t r, size_t v) HWY_ATTR {
    return p.start.data == nullptr ? hn::Zero(d)
                                   : hn::LoadU(d, p.start[row + r] + column + v * kStep);
  });
  const float* a = p.a.data + row * steps.row_step;
  const float* b = p.b.data + column;
  for (size_t k = p.depth, b_step = p.b.stride; k > 0; --k, a += steps.depth_step, b += b_step)
    tile.add_products([&](size_t r) { return a[r * steps.row_step]; },
                      [&](size_t v) { return b + v * kStep; });
  const Rows out = p.out.from(row, column);
  tile.each([&](size_t r, size_t v, hn::Vec<D> sum)
                HWY_ATTR { hn::StoreU(sum, d, out[r] + v * kStep); });
}

// Rows from `first` up to `end`, a multiple of kRows further on.
template <size_t kRows, size_t kVectors>
void outer_rows(const Product& p, Steps steps, size_t first, size_t end) {
  size_t column = 0;
  for (; column + kVectors * kWide <= p.columns; column += kVectors * kWide) {
    for (size_t row = first; row < end; row += kRows)
      outer_tile<kRows, kVectors>(Full(), p, steps, row, column);
  }
  for_each_vector<float>(column, p.columns, [&](auto d, size_t at) HWY_ATTR {
    for (size_t row = first; row < end; row += kRows) outer_tile<kRows, 1>(d, p, steps, row, at);
  });
}

void outer_product(Product p, bool transposed) {
  // A strip of b, two vectors wide, takes up to half of L1.
  const size_t most_depth = std::min<size_t>(cache_sizes().l1 / (4 * kWide * sizeof(float)), 256);
  const Steps steps = transposed ? Steps{1, p.a.stride} : Steps{p.a.stride, 1};
  // Tiles of six rows are the fastest, and of four the next.
  size_t sixes = p.rows / 6 * 6;
  if (sixes > 0 && p.rows % 6 / 2 == 1) sixes -= 6;
  const size_t fours = sixes + (p.rows - sixes) / 4 * 4;
  const size_t twos = p.rows / 2 * 2;
  for (size_t left = p.depth;; p.start = p.out) {
    p.depth = std::min(left, most_depth);
    if (sixes > 0) outer_rows<6, 2>(p, steps, 0, sixes);
    if (fours > sixes) outer_rows<4, 2>(p, steps, sixes, fours);
    if (twos > fours) outer_rows<2, 4>(p, steps, fours, twos);
    if (p.rows > twos) outer_rows<1, 8>(p, steps, twos, p.rows);
    left -= p.depth;
    if (left == 0) return;
    p.a.data += p.depth * steps.depth_step;
    p.b = p.b.from(p.depth);
  }
}

template <size_t kRows, size_t kColumns>
HWY_NOINLINE void inner_tile(const Product& p, size_t row, size_t column) {
  const Full d;
  const ConstRows a = p.a.from(row);
  const ConstRows b = p.b.from(column);
  std::array<hn::Vec<Full>, kRows * kColumns> sums;
  unrolled<kRows * kColumns>([&](size_t i) HWY_ATTR { sums[i] = hn::Zero(d); });
  const size_t whole = p.depth / kWide * kWide;
  for (size_t k = 0; k < whole; k += kWide) {
    std::array<hn::Vec<Full>, kRows> left;
    unrolled<kRows>([&](size_t r) HWY_ATTR { left[r] = hn::LoadU(d, a[r] + k); });
    unrolled<kColumns>([&](size_t c) HWY_ATTR {
      const auto right = in_register(hn::LoadU(d, b[c] + k));
      unrolled<kRows>([&](size_t r) HWY_ATTR {
        sums[r * kColumns + c] = hn::MulAdd(left[r], right, sums[r * kColumns + c]);
      });
    });
  }
  std::array<float, kRows * kColumns> totals;
  unrolled<kRows * kColumns>([&](size_t i)
                                 HWY_ATTR { totals[i] = hn::GetLane(hn::SumOfLanes(d, sums[i])); });
  for (size_t r = 0; r < kRows; ++r) {
    for (size_t c = 0; c < kColumns; ++c) {
      float total = totals[r * kColumns + c];
      for (size_t k = whole; k < p.depth; ++k) total += a[r][k] * b[c][k];
      p.out[row + r][column + c] = total + (p.start.data ? p.start[row + r][column + c] : 0);
    }
  }
}

template <size_t kRows>
void inner_rows(const Product& p, size_t first, size_t end) {
  size_t column = 0;
  for (; column + 4 <= p.columns; column += 4) {
    for (size_t row = first; row < end; row += kRows) inner_tile<kRows, 4>(p, row, column);
  }
}

void inner_product(const Product& p) {
  const size_t threes = p.rows / 3 * 3;
  inner_rows<3>(p, 0, threes);
  if (p.rows - threes == 2) inner_rows<2>(p, threes, p.rows);
  if (p.rows - threes == 1) inner_rows<1>(p, threes, p.rows);
  for (size_t column = p.columns / 4 * 4; column < p.columns; ++column) {
    size_t row = 0;
    for (; row + 4 <= p.rows; row += 4) inner_tile<4, 1>(p, row, column);
    for (; row < p.rows; ++row) inner_tile<1, 1>(p, row, column);
  }
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(outer_product);
HWY_EXPORT(inner_product);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(outer_product)(product, false); }

void multiply_transposed_a(const Product& product) {
  HWY_DYNAMIC_DISPATCH(outer_product)(product, true);
}

void multiply_transposed_b(const Product& product) { HWY_DYNAMIC_DISPATCH(inner_product)(product); }

}  // namespace gradfold::kernels
#endif
