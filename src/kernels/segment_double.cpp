// Each element type has a file of its own, so that they compile side by side.
#include "kernels/segment.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/segment_double.cpp"
#include <hwy/foreach_target.h>

#include "kernels/segment-inl.h"

namespace gradfold::kernels {
namespace HWY_NAMESPACE {

const SegmentKernels<double>* double_kernels(ops::Reducer reducer) {
  return find_kernels<double>(reducer, AllReducers());
}

}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(double_kernels);

template <>
const SegmentKernels<double>* segment_kernels(ops::Reducer reducer) {
  return HWY_DYNAMIC_DISPATCH(double_kernels)(reducer);
}
#endif

}  // namespace gradfold::kernels
