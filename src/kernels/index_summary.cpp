#include <algorithm>
#include <array>

#include "kernels/segment.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/index_summary.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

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

HWY_EXPORT(summarise_indices);

IndexSummary summarise_indices(ops::Indices list, Range range) {
  return HWY_DYNAMIC_DISPATCH(summarise_indices)(list, range);
}

}  // namespace gradfold::kernels
#endif
