#include "gradfold/ops.h"

#include "ops/segment_op.h"

namespace gradfold::ops {

template <class T>
void segment_reduce(const Context& context, const Reduction<T>& reduction, Span<T> out,
                    std::span<int64_t> argument) {
  SegmentOp<T>(context, reduction).forward(out, {}, argument);
}

template <class T>
void segment_reduce_backward(const Context& context, const Reduction<T>& reduction,
                             Span<const T> gradient, Span<T> values_gradient) {
  SegmentOp<T>(context, reduction).backward(gradient, {}, values_gradient);
}

template <class T>
RowGradient<T> segment_reduce_backward(const Context& context, const Reduction<T>& reduction,
                                       Span<const T> gradient) {
  RowGradient<T> result;
  SegmentOp<T>(context, reduction).rows_backward(gradient, {}, [&](size_t rows) {
    result.rows.resize(rows);
    result.values.resize(rows * reduction.values.width);
    return std::pair(result.rows.data(), result.values.data());
  });
  return result;
}

template <class T>
void segment_weights_backward(const Context& context, const Reduction<T>& reduction,
                              Span<const T> gradient, Span<T> weights_gradient) {
  SegmentOp<T>(context, reduction).weights_backward(gradient, weights_gradient);
}

template <class T>
void segment_reduce_update(const Context& context, const Reduction<T>& reduction,
                           Span<const T> gradient, const SparseStep<T>& step) {
  SegmentOp<T>(context, reduction).update(gradient, {}, step);
}

// The backward pass of a bag that holds one index in each segment.
template <class T>
void sparse_update(const Context& context, Indices rows, Span<const T> gradients,
                   const SparseStep<T>& step) {
  const Matrix<const T> table{step.table.data, step.table.rows, step.table.width};
  segment_reduce_update<T>(context, {Reducer::kSum, table, Segments::equal(rows.size()), rows},
                           gradients, step);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRADFOLD_INSTANTIATE(T)                                                                   \
  template void segment_reduce(const Context&, const Reduction<T>&, Span<T>, std::span<int64_t>); \
  template void segment_reduce_backward(const Context&, const Reduction<T>&, Span<const T>,       \
                                        Span<T>);                                                 \
  template RowGradient<T> segment_reduce_backward(const Context&, const Reduction<T>&,            \
                                                  Span<const T>);                                 \
  template void segment_weights_backward(const Context&, const Reduction<T>&, Span<const T>,      \
                                         Span<T>);                                                \
  template void segment_reduce_update(const Context&, const Reduction<T>&, Span<const T>,         \
                                      const SparseStep<T>&);                                      \
  template void sparse_update(const Context&, Indices, Span<const T>, const SparseStep<T>&);
// NOLINTEND(bugprone-macro-parentheses)
GRADFOLD_INSTANTIATE(float)
GRADFOLD_INSTANTIATE(double)

}  // namespace gradfold::ops
