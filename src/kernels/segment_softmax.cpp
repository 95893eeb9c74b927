#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "kernels/graph_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/segment_softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

// Both walks below go over some rows a vector at a time. each() calls visit(place, keep), where
// keep(v, other) puts `other` in the lanes that are past the end. fold() joins the lanes that hold
// the same column.

// One vector of columns, in the caller's arrays.
template <class D>
struct ColumnWalk {
  using Tag = D;
  using T = hn::TFromD<D>;

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for (size_t slot = slots.begin; slot < slots.end; ++slot)
      visit(lists.position(slot) * width + column, [](auto v, auto) HWY_ATTR { return v; });
  }
  template <class Join>
  HWY_INLINE hn::Vec<D> fold(hn::Vec<D> v, const Join& /*join*/) const {
    return v;
  }
  HWY_INLINE hn::Vec<D> load_state(const T* row) const { return hn::LoadU(D(), row + column); }
  HWY_INLINE void store_state(hn::Vec<D> v, T* row) const { hn::StoreU(v, D(), row + column); }

  SlotLists lists;
  Range slots;
  size_t width;
  size_t column;
};

// Narrow rows side by side, in scratch memory. What a vector writes too far, the next segment
// overwrites.
template <class T, size_t kWidth>
struct PackedWalk {
  using Tag = hn::ScalableTag<T>;
  using V = hn::Vec<Tag>;

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for (size_t at = places.begin; at < places.end; at += kLanes<T>) {
      const auto inside = hn::FirstN(Tag(), places.end - at);
      visit(at, [inside](V v, V other) HWY_ATTR { return hn::IfThenElse(inside, v, other); });
    }
  }
  template <class Join>
  HWY_INLINE V fold(V v, const Join& join) const {
    const hn::RebindToSigned<Tag> di;
#pragma GCC unroll 4
    for (size_t apart = kWidth; apart < kLanes<T>; apart *= 2) {
      const auto partners = hn::Xor(hn::Iota(di, 0), hn::Set(di, static_cast<int>(apart)));
      v = join(v, hn::TableLookupLanes(v, hn::IndicesFromVec(Tag(), partners)));
    }
    return v;
  }
  HWY_INLINE V load_state(const T* row) const {
    std::array<T, kLanes<T>> lanes;
    for (size_t lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = row[lane % kWidth];
    return hn::LoadU(Tag(), lanes.data());
  }
  HWY_INLINE void store_state(V v, T* row) const {
    std::array<T, kLanes<T>> lanes;
    hn::StoreU(v, Tag(), lanes.data());
    std::copy_n(lanes.begin(), kWidth, row);
  }

  Range places;
};

template <class T, class Walk>
HWY_INLINE void forward(const Softmax<T>& job, const Walk& walk, SoftmaxPart part, T* state) {
  const typename Walk::Tag d;
  using V = decltype(hn::Zero(d));
  const auto value = [&](size_t at) HWY_ATTR { return hn::LoadU(d, job.values + at); };
  const auto lowest = hn::Set(d, std::numeric_limits<T>::lowest());
  V largest = lowest;
  V sum = hn::Zero(d);
  if (part == SoftmaxPart::kFinishPiece) {
    largest = walk.load_state(state);
    sum = walk.load_state(state + job.width);
  } else {
    walk.each([&](size_t at, const auto& keep)
                  HWY_ATTR { largest = hn::Max(keep(value(at), lowest), largest); });
    largest = walk.fold(largest, [](V a, V b) HWY_ATTR { return hn::Max(a, b); });
    walk.each([&](size_t at, const auto& keep) HWY_ATTR {
      const V term = falling(d, hn::Sub(largest, value(at)));
      sum = hn::Add(sum, keep(term, hn::Zero(d)));
      if (part == SoftmaxPart::kWholeSegments) hn::StoreU(term, d, job.out + at);
    });
    sum = walk.fold(sum, [](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  }
  if (part == SoftmaxPart::kMeasurePiece) {
    walk.store_state(largest, state);
    return walk.store_state(sum, state + job.width);
  }
  if (job.logs) {
    const V log_sum = log_of_sum(d, sum);
    return walk.each([&](size_t at, const auto&) HWY_ATTR {
      hn::StoreU(hn::Sub(hn::Sub(value(at), largest), log_sum), d, job.out + at);
    });
  }
  const V factor = hn::Div(hn::Set(d, 1), sum);
  walk.each([&](size_t at, const auto&) HWY_ATTR {
    const V term = part == SoftmaxPart::kWholeSegments ? hn::LoadU(d, job.out + at)
                                                       : falling(d, hn::Sub(largest, value(at)));
    hn::StoreU(hn::Mul(term, factor), d, job.out + at);
  });
}

template <class T, class Walk>
HWY_INLINE void backward(const Softmax<T>& job, const Walk& walk, SoftmaxPart part, T* state) {
  const typename Walk::Tag d;
  using V = decltype(hn::Zero(d));
  V sum = hn::Zero(d);
  if (part == SoftmaxPart::kFinishPiece) {
    sum = walk.load_state(state + job.width);
  } else {
    walk.each([&](size_t at, const auto& keep)
                  HWY_ATTR { sum = hn::Add(sum, keep(gradient_term(d, job, at), hn::Zero(d))); });
    sum = walk.fold(sum, [](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  }
  if (part == SoftmaxPart::kMeasurePiece) {
    walk.store_state(hn::Zero(d), state);
    return walk.store_state(sum, state + job.width);
  }
  walk.each([&](size_t at, const auto&)
                HWY_ATTR { hn::StoreU(softmax_gradient(d, job, at, sum), d, job.out + at); });
}

// Calls visit(slots) for each segment that has some, or for the one piece.
template <class Visit>
HWY_INLINE void for_each_run(SlotLists lists, SoftmaxPart part, Range range, const Visit& visit) {
  const bool is_piece = part != SoftmaxPart::kWholeSegments;
  for (size_t run = 0; run < (is_piece ? 1 : range.size()); ++run) {
    const size_t segment = range.begin + run;
    const Range slots =
        is_piece ? range : Range{lists.offsets[segment], lists.offsets[segment + 1]};
    if (slots.size() > 0) visit(slots);
  }
}

// Calls move(place in the caller's array, place in scratch) for each slot's row.
template <size_t kWidth, class T, class Move>
HWY_INLINE void move_rows(const uint32_t* positions, Range slots, const T* callers,
                          const Move& move) {
  constexpr size_t kAhead = 48;
  for (size_t slot = slots.begin; slot < slots.end; ++slot) {
    __builtin_prefetch(callers +
                       size_t{positions[std::min(slot + kAhead, slots.end - 1)]} * kWidth);
    move(size_t{positions[slot]} * kWidth, (slot - slots.begin) * kWidth);
  }
}

template <class T, size_t kWidth>
HWY_NOINLINE void run_packed(const Softmax<T> job, SoftmaxPart part, Range range, Range slots,
                             T* state, T* scratch) {
  constexpr size_t kRowBytes = kWidth * sizeof(T);
  const uint32_t* positions = job.lists.positions;
  const size_t count = slots.size() * kWidth;
  const auto pack = [&](const T* from, T* to) {
    std::fill_n(to + count, kLanes<T>, T{0});
    if (positions == nullptr) return void(std::copy_n(from + slots.begin * kWidth, count, to));
    move_rows<kWidth>(positions, slots, from, [=](size_t place, size_t packed) {
      std::memcpy(to + packed, from + place, kRowBytes);
    });
  };
  Softmax<T> packed = job;
  const size_t stride = softmax_scratch(slots.size(), kWidth) / 3;
  packed.values = scratch;
  packed.gradient = scratch + stride;
  packed.out = scratch + 2 * stride;
  pack(job.values, scratch);
  if (job.gradient != nullptr) pack(job.gradient, scratch + stride);
  for_each_run(job.lists, part, range, [&](Range run) HWY_ATTR {
    const PackedWalk<T, kWidth> walk{
        {(run.begin - slots.begin) * kWidth, (run.end - slots.begin) * kWidth}};
    job.gradient != nullptr ? backward(packed, walk, part, state)
                            : forward(packed, walk, part, state);
  });
  if (part == SoftmaxPart::kMeasurePiece) return;
  if (positions == nullptr)
    return void(std::copy_n(packed.out, count, job.out + slots.begin * kWidth));
  move_rows<kWidth>(positions, slots, job.out,
                    [from = packed.out, to = job.out](size_t place, size_t at) {
                      std::memcpy(to + place, from + at, kRowBytes);
                    });
}

template <class T>
void run_by_columns(const Softmax<T> job, SoftmaxPart part, Range range, Range slots, T* state) {
  constexpr size_t kAhead = 16;
  size_t fetched = slots.begin;
  for_each_run(job.lists, part, range, [&](Range run) HWY_ATTR {
    for (; fetched < std::min(run.end + kAhead, slots.end); ++fetched) {
      const size_t place = job.lists.position(fetched) * job.width;
      prefetch_row(job.values + place, job.width);
      prefetch_row(job.out + place, job.width);
      if (job.gradient != nullptr) prefetch_row(job.gradient + place, job.width);
    }
    for_each_vector<T>(0, job.width, [&]<class D>(D, size_t column) HWY_ATTR {
      const ColumnWalk<D> walk{job.lists, run, job.width, column};
      job.gradient != nullptr ? backward(job, walk, part, state) : forward(job, walk, part, state);
    });
  });
}

template <class T, size_t kWidth = 1>
void run_softmax(const Softmax<T>& job, SoftmaxPart part, Range range, T* state, T* scratch) {
  const Range slots = part == SoftmaxPart::kWholeSegments
                          ? Range{job.lists.offsets[range.begin], job.lists.offsets[range.end]}
                          : range;
  if constexpr (kWidth > std::min(kLanes<T>, kMostPackedWidth)) {
    run_by_columns(job, part, range, slots, state);
  } else if (job.width == kWidth) {
    run_packed<T, kWidth>(job, part, range, slots, state, scratch);
  } else {
    run_softmax<T, 2 * kWidth>(job, part, range, state, scratch);
  }
}

void softmax_of_floats(const Softmax<float>& job, SoftmaxPart part, Range range, float* state,
                       float* scratch) {
  run_softmax(job, part, range, state, scratch);
}

void softmax_of_doubles(const Softmax<double>& job, SoftmaxPart part, Range range, double* state,
                        double* scratch) {
  run_softmax(job, part, range, state, scratch);
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(softmax_of_floats);
HWY_EXPORT(softmax_of_doubles);

template <>
void softmax(const Softmax<float>& job, SoftmaxPart part, Range range, float* state,
             float* scratch) {
  HWY_DYNAMIC_DISPATCH(softmax_of_floats)(job, part, range, state, scratch);
}

template <>
void softmax(const Softmax<double>& job, SoftmaxPart part, Range range, double* state,
             double* scratch) {
  HWY_DYNAMIC_DISPATCH(softmax_of_doubles)(job, part, range, state, scratch);
}

}  // namespace gradfold::kernels
#endif
