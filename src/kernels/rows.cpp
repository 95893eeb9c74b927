#include "kernels/rows.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

constexpr size_t kAhead = 8;

template <class T>
HWY_INLINE T dot(const T* x, const T* y, size_t width) {
  const hn::ScalableTag<T> d;
  T total = 0;
  size_t column = 0;
  if (width >= kLanes<T>) {
    auto sum = hn::Zero(d);
    for (; column + kLanes<T> <= width; column += kLanes<T>)
      sum = hn::MulAdd(hn::LoadU(d, x + column), hn::LoadU(d, y + column), sum);
    total = hn::GetLane(hn::SumOfLanes(d, sum));
  }
  for (; column < width; ++column) total += x[column] * y[column];
  return total;
}

template <class T>
void weight_gradients(const SegmentArrays<T>& arrays, size_t segment, Range slots, T* out) {
  const size_t width = arrays.values.width;
  if (width == 1 && arrays.rows == nullptr) {
    const hn::ScalableTag<T> d;
    // While there is room, whole vectors run past a segment's end, for the next to overwrite.
    for (size_t at = slots.begin; at + kLanes<T> <= slots.end; slots.begin = at) {
      while (arrays.offsets[segment + 1] <= at) ++segment;
      hn::StoreU(
          hn::Mul(hn::LoadU(d, arrays.values.data + at), hn::Set(d, arrays.gradient[segment])), d,
          out + at);
      at = std::min<size_t>(at + kLanes<T>, arrays.offsets[segment + 1]);
    }
  }
  for (size_t slot = slots.begin; slot < slots.end; ++slot) {
    while (arrays.offsets[segment + 1] <= slot) ++segment;
    if (slot + kAhead < slots.end)
      prefetch_row(arrays.values.data + arrays.row(slot + kAhead) * width, width);
    out[arrays.position(slot)] = dot(arrays.values.data + arrays.row(slot) * width,
                                     arrays.gradient + segment * width, width);
  }
}

template <class T>
void weight_gradients_by_id(const SegmentArrays<T>& arrays, ops::Indices ids, Range entries,
                            T* out) {
  Internals::visit(ids, [=, width = arrays.values.width, values = arrays.values.data,
                         gradient = arrays.gradient](const auto* list) HWY_ATTR {
    if (width == 1) {
      for (size_t entry = entries.begin; entry < entries.end; ++entry)
        out[entry] = values[entry] * gradient[list[entry]];
      return;
    }
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      if (entry + kAhead < entries.end)
        prefetch_row(gradient + list[entry + kAhead] * width, width);
      out[entry] = dot(values + entry * width, gradient + list[entry] * width, width);
    }
  });
}

RowKernels<float> float_rows() { return {weight_gradients<float>, weight_gradients_by_id<float>}; }
RowKernels<double> double_rows() {
  return {weight_gradients<double>, weight_gradients_by_id<double>};
}

// AVX2 has no 64-bit maximum, so each half of an index is compared by itself.
template <class Index>
IndexSummary summarise(const Index* list, Range range) {
  using Unsigned = std::make_unsigned_t<Index>;
  const hn::ScalableTag<Index> d;
  const hn::Repartition<std::conditional_t<(kLanes<Index> > 1), uint32_t, Unsigned>, decltype(d)>
      halves;
  auto largest = hn::Zero(halves);
  auto falls = hn::FirstN(d, 0);
  size_t at = std::max<size_t>(range.begin, 1);
  for (; at + kLanes<Index> <= range.end; at += kLanes<Index>) {
    const auto here = hn::LoadU(d, list + at);
    falls = hn::Or(falls, hn::Lt(here, hn::LoadU(d, list + at - 1)));
    largest = hn::Max(largest, hn::BitCast(halves, here));
  }
  IndexSummary summary{hn::AllFalse(d, falls), static_cast<uint64_t>(int64_t{list[range.begin]})};
  std::array<Index, kLanes<Index>> lanes;
  hn::StoreU(hn::BitCast(d, largest), d, lanes.data());
  for (const int64_t lane : lanes)
    summary.largest = std::max(summary.largest, static_cast<uint64_t>(lane));
  for (; at < range.end; ++at) {
    summary.ascending = summary.ascending && list[at] >= list[at - 1];
    summary.largest = std::max(summary.largest, static_cast<uint64_t>(int64_t{list[at]}));
  }
  return summary;
}

IndexSummary summarise_indices(ops::Indices list, Range range) {
  return Internals::visit(
      list, [range](const auto* indices) HWY_ATTR { return summarise(indices, range); });
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(float_rows);
HWY_EXPORT(double_rows);
HWY_EXPORT(summarise_indices);

template <>
RowKernels<float> row_kernels() {
  return HWY_DYNAMIC_DISPATCH(float_rows)();
}

template <>
RowKernels<double> row_kernels() {
  return HWY_DYNAMIC_DISPATCH(double_rows)();
}

IndexSummary summarise_indices(ops::Indices list, Range range) {
  return HWY_DYNAMIC_DISPATCH(summarise_indices)(list, range);
}

}  // namespace gradfold::kernels
#endif
