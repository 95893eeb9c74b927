// Gathers every reducer's kernels into a table. Included once for each vector target.
#include "kernels/segment_results-inl.h"
// These come second, since they use the part above.
#include "kernels/segment_backward-inl.h"
#include "kernels/segment_forward-inl.h"
#include "kernels/segment_unsorted-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <class T, template <class> class... R>
const SegmentKernels<T>* find_kernels(ops::Reducer reducer, ReducerList<R...> /*all*/) {
  using Weighted = Backward<WeightedSum, T>;
  static constexpr std::array<SegmentKernels<T>, sizeof...(R)> kTable{SegmentKernels<T>{
      R<hn::ScalableTag<T>>::kTraits, Forward<R, T>::reduce, Forward<R, T>::reduce_piece,
      Forward<R, T>::fold_pieces, Unsorted<R, T>::reduce_in_place, Unsorted<R, T>::finish_in_place,
      Unsorted<R, T>::kScatterWidth, Unsorted<R, T>::scatter, Unsorted<R, T>::fold_scattered,
      Backward<R, T>::spread, Backward<R, T>::spread_by_id, Backward<R, T>::spread_slots,
      Backward<R, T>::sum_gradients, Weighted::weight_gradients,
      Weighted::weight_gradients_by_id}...};
  const auto index = static_cast<size_t>(reducer);
  return index < kTable.size() ? &kTable[index] : nullptr;
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
