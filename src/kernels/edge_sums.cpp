#include <algorithm>
#include <array>

#include "kernels/graph_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/edge_sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

// Some columns of one head of one segment.
struct Strip {
  size_t segment;
  Range slots;
  size_t head;
  size_t column;  // within the head
};

// The sums stay in registers while the segment's slots go by.
template <size_t kVectors, bool kDots, class D, class T>
HWY_INLINE void sum_strip(D d, const EdgeSums<T>& job, const Strip& strip, T* sums) {
  constexpr size_t kAhead = 16;
  constexpr size_t kStep = hn::MaxLanes(D());
  const size_t width = job.heads * job.head_width;
  const size_t first = strip.head * job.head_width + strip.column;
  std::array<hn::Vec<D>, kVectors> totals;
  totals.fill(hn::Zero(d));
  for (size_t slot = strip.slots.begin; slot < strip.slots.end; ++slot) {
    const size_t ahead = std::min(slot + kAhead, job.slots - 1);
    prefetch_row(job.values + job.rows[ahead] * width + first, kVectors * kStep);
    if (first == 0 && job.weights != nullptr) {
      __builtin_prefetch(job.weights + job.lists.position(ahead) * job.heads);
      if (kDots) __builtin_prefetch(job.dots + job.lists.position(ahead) * job.heads);
    }
    const size_t place = job.lists.position(slot) * job.heads + strip.head;
    const T* row = job.values + job.rows[slot] * width + first;
    const auto weight = hn::Set(d, job.weights != nullptr ? job.weights[place] : 1);
    auto dot = hn::Zero(d);
    unrolled<kVectors>([&](size_t i) HWY_ATTR {
      const auto value = hn::LoadU(d, row + i * kStep);
      totals[i] = hn::MulAdd(value, weight, totals[i]);
      if (kDots)
        dot = hn::MulAdd(value, hn::LoadU(d, job.own + strip.segment * width + first + i * kStep),
                         dot);
    });
    if (kDots)
      job.dots[place] =
          hn::GetLane(hn::SumOfLanes(d, dot)) + (strip.column > 0 ? job.dots[place] : 0);
  }
  unrolled<kVectors>([&](size_t i)
                         HWY_ATTR { hn::StoreU(totals[i], d, sums + first + i * kStep); });
}

// Takes the widest strips that fit, from kVectors down.
template <size_t kVectors, bool kDots, class T>
HWY_INLINE void sum_head(const EdgeSums<T>& job, Strip strip, T* sums) {
  for (; strip.column + kVectors * kLanes<T> <= job.head_width;
       strip.column += kVectors * kLanes<T>)
    sum_strip<kVectors, kDots>(hn::ScalableTag<T>(), job, strip, sums);
  if constexpr (kVectors > 2) {
    sum_head<kVectors / 2, kDots>(job, strip, sums);
  } else {
    for_each_vector<T>(strip.column, job.head_width, [&](auto d, size_t column) HWY_ATTR {
      strip.column = column;
      sum_strip<1, kDots>(d, job, strip, sums);
    });
  }
}

template <bool kDots, class T>
void sum_segments(const EdgeSums<T> job, Range segments, Range within, T* sums) {
  for (size_t segment = segments.begin; segment < segments.end; ++segment) {
    const Range slots{std::max<size_t>(job.lists.offsets[segment], within.begin),
                      std::min<size_t>(job.lists.offsets[segment + 1], within.end)};
    for (size_t head = 0; head < job.heads; ++head)
      sum_head<(kLanes<T> > 1 ? 8 : 2), kDots>(job, {segment, slots, head, 0}, sums);
    sums += job.heads * job.head_width;
  }
}

void sum_floats(const EdgeSums<float>& job, Range segments, Range within, float* sums) {
  job.dots != nullptr ? sum_segments<true>(job, segments, within, sums)
                      : sum_segments<false>(job, segments, within, sums);
}

void sum_doubles(const EdgeSums<double>& job, Range segments, Range within, double* sums) {
  job.dots != nullptr ? sum_segments<true>(job, segments, within, sums)
                      : sum_segments<false>(job, segments, within, sums);
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(sum_floats);
HWY_EXPORT(sum_doubles);

template <>
void sum_edges(const EdgeSums<float>& job, Range segments, Range within, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_floats)(job, segments, within, sums);
}

template <>
void sum_edges(const EdgeSums<double>& job, Range segments, Range within, double* sums) {
  HWY_DYNAMIC_DISPATCH(sum_doubles)(job, segments, within, sums);
}

}  // namespace gradfold::kernels
#endif
