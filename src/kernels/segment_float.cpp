// Each element type has a file of its own, so that they compile side by side.
#include "kernels/segment.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/segment_float.cpp"
#include <hwy/foreach_target.h>

#include "kernels/segment-inl.h"

namespace gradfold::kernels {
namespace HWY_NAMESPACE {

const SegmentKernels<float>* float_kernels(ops::Reducer reducer) {
  return find_kernels<float>(reducer, AllReducers());
}

}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(float_kernels);

template <>
const SegmentKernels<float>* segment_kernels(ops::Reducer reducer) {
  return HWY_DYNAMIC_DISPATCH(float_kernels)(reducer);
}
#endif

}  // namespace gradfold::kernels
