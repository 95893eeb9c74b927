// The arithmetic of softmax within segments. Included once for each vector target.
#if defined(GRADFOLD_KERNELS_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADFOLD_KERNELS_SOFTMAX_INL_H
#undef GRADFOLD_KERNELS_SOFTMAX_INL_H
#else
#define GRADFOLD_KERNELS_SOFTMAX_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "kernels/graph_passes.h"
#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

// exp(−x) for x from 0 up. NaN passes through.
template <class D>
HWY_INLINE hn::Vec<D> falling(D d, hn::Vec<D> x) {
  return hn::IfThenElse(hn::IsNaN(x), x, exp_of_minus(d, x));
}

// A sum is at least 1, unless it is NaN or all its values are −infinity. Both then give NaN.
template <class D>
HWY_INLINE hn::Vec<D> log_of_sum(D d, hn::Vec<D> sum) {
  return hn::Add(hn::Log(d, sum), hn::Div(hn::Zero(d), sum));
}

// What the values at a place add to their segment's sum in the backward pass.
template <class D, class T>
HWY_INLINE hn::Vec<D> gradient_term(D d, const Softmax<T>& job, size_t at) {
  const auto gradient = hn::LoadU(d, job.gradient + at);
  return job.logs ? gradient : hn::Mul(gradient, hn::LoadU(d, job.values + at));
}

template <class D, class T>
HWY_INLINE hn::Vec<D> softmax_gradient(D d, const Softmax<T>& job, size_t at, hn::Vec<D> sum) {
  const auto gradient = hn::LoadU(d, job.gradient + at);
  const auto result = hn::LoadU(d, job.values + at);
  return job.logs ? hn::NegMulAdd(falling(d, hn::Neg(result)), sum, gradient)
                  : hn::Mul(result, hn::Sub(gradient, sum));
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
