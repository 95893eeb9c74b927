// Helpers for loops along a row. Included once for each vector target.
#if defined(GRADFOLD_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADFOLD_KERNELS_LANES_INL_H
#undef GRADFOLD_KERNELS_LANES_INL_H
#else
#define GRADFOLD_KERNELS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// Calls visit(tag, column) on whole vectors from `column` on, then on ever narrower ones.
template <class T, size_t kMost = kLanes<T>, class Visit>
HWY_INLINE void for_each_vector(size_t column, size_t width, const Visit& visit) {
  if constexpr (kMost == kLanes<T>) {
    for (; column + kMost <= width; column += kMost) visit(hn::CappedTag<T, kMost>(), column);
  } else if (column + kMost <= width) {
    visit(hn::CappedTag<T, kMost>(), column);
    column += kMost;
  }
  if constexpr (kMost > 1) {
    if (column < width) for_each_vector<T, kMost / 2>(column, width, visit);
  }
}

// The start of a row. The processor follows a longer one by itself.
template <class T>
HWY_INLINE void prefetch_row(const T* row, size_t width) {
  const size_t bytes = HWY_MIN(width * sizeof(T), 512);
  for (size_t at = 0; at < bytes; at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(row) + at);
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
