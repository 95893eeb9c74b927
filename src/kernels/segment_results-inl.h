// How the forward kernels write results, and what is saved with them. A part of segment-inl.h.
#include <array>

#include "kernels/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <template <class> class R, class T>
struct Results {
  using Arrays = const SegmentArrays<T>&;
  static constexpr ReducerTraits kTraits = R<hn::ScalableTag<T>>::kTraits;

  // Writes one segment's result in some columns.
  template <class D>
  static HWY_INLINE void emit(Arrays arrays, size_t segment, size_t column, State<D> state,
                              size_t count) {
    const D d;
    const size_t width = arrays.values.width;
    hn::StoreU(R<D>::finish(state, hn::Set(d, static_cast<T>(count))), d,
               arrays.out + segment * width + column);
    if (arrays.saved == nullptr) return;
    T* saved = arrays.saved + segment * kTraits.saved_width(width);
    if (kTraits.saved_fields > 1) hn::StoreU(state.a, d, saved + column);
    if (kTraits.saved_fields > 0)
      hn::StoreU(state.b, d, saved + (kTraits.saved_fields - 1) * width + column);
    if (kTraits.counts) saved[kTraits.saved_fields * width] = static_cast<T>(count);
  }

  // At width 1, writes a result from each of the first `segments` lanes.
  template <class D>
  static HWY_INLINE void emit_segments(Arrays arrays, size_t first, size_t segments, State<D> state,
                                       hn::Vec<D> count) {
    const auto write = [&](hn::Vec<D> v, T* to, size_t stride) HWY_ATTR {
      if (stride == 1 && segments == hn::Lanes(D())) return hn::StoreU(v, D(), to);
      std::array<T, kLanes<T>> lanes;
      hn::StoreU(v, D(), lanes.data());
      for (size_t lane = 0; lane < segments; ++lane) to[lane * stride] = lanes[lane];
    };
    write(R<D>::finish(state, count), arrays.out + first, 1);
    if (arrays.saved == nullptr) return;
    constexpr size_t kStride = kTraits.saved_width(1);
    T* saved = arrays.saved + first * kStride;
    if (kTraits.saved_fields > 1) write(state.a, saved, kStride);
    if (kTraits.saved_fields > 0) write(state.b, saved + kTraits.saved_fields - 1, kStride);
    if (kTraits.counts) write(count, saved + kTraits.saved_fields, kStride);
  }
};

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
