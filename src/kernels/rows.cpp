#include "kernels/rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

constexpr size_t kAhead = 8;

template <class T>
HWY_INLINE T dot(const T* x, const T* y, size_t width) {
  const hn::ScalableTag<T> d;
  T total = 0;
  size_t column = 0;
  if (width >= kLanes<T>) {
    auto sum = hn::Zero(d);
    for (; column + kLanes<T> <= width; column += kLanes<T>)
      sum = hn::MulAdd(hn::LoadU(d, x + column), hn::LoadU(d, y + column), sum);
    total = hn::GetLane(hn::SumOfLanes(d, sum));
  }
  for (; column < width; ++column) total += x[column] * y[column];
  return total;
}

template <class T>
void weight_gradients(const SegmentArrays<T>& arrays, size_t segment, Range slots, T* out) {
  const size_t width = arrays.values.width;
  if (width == 1 && arrays.rows == nullptr) {
    const hn::ScalableTag<T> d;
    // While there is room, whole vectors run past a segment's end, for the next to overwrite.
    for (size_t at = slots.begin; at + kLanes<T> <= slots.end; slots.begin = at) {
      while (arrays.offsets[segment + 1] <= at) ++segment;
      hn::StoreU(
          hn::Mul(hn::LoadU(d, arrays.values.data + at), hn::Set(d, arrays.gradient[segment])), d,
          out + at);
      at = std::min<size_t>(at + kLanes<T>, arrays.offsets[segment + 1]);
    }
  }
  for (size_t slot = slots.begin; slot < slots.end; ++slot) {
    while (arrays.offsets[segment + 1] <= slot) ++segment;
    if (slot + kAhead < slots.end)
      prefetch_row(arrays.values.data + arrays.row(slot + kAhead) * width, width);
    out[arrays.position(slot)] = dot(arrays.values.data + arrays.row(slot) * width,
                                     arrays.gradient + segment * width, width);
  }
}

template <class T>
void weight_gradients_by_id(const SegmentArrays<T>& arrays, ops::Indices ids, Range entries,
                            T* out) {
  ids.visit([=, width = arrays.values.width, values = arrays.values.data,
             gradient = arrays.gradient](const auto* list) HWY_ATTR {
    if (width == 1) {
      for (size_t entry = entries.begin; entry < entries.end; ++entry)
        out[entry] = values[entry] * gradient[list[entry]];
      return;
    }
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      if (entry + kAhead < entries.end)
        prefetch_row(gradient + list[entry + kAhead] * width, width);
      out[entry] = dot(values + entry * width, gradient + list[entry] * width, width);
    }
  });
}

template <ops::Optimizer kOptimizer, class T>
void update_as(const ops::SparseStep<T> step, std::span<const uint32_t> rows, const T* gradients) {
  using enum ops::Optimizer;
  const size_t width = step.table.width;
  double corrected = step.learning_rate;
  if (kOptimizer == kAdam) {
    const auto steps = static_cast<double>(step.step);
    corrected *= std::sqrt(1 - std::pow(step.beta2, steps)) / (1 - std::pow(step.beta1, steps));
  }
  const auto rate = static_cast<T>(corrected);
  const auto epsilon = static_cast<T>(step.epsilon);
  const auto mean_share = static_cast<T>(1 - step.beta1);
  const auto square_share = static_cast<T>(1 - step.beta2);
  for (size_t i = 0; i < rows.size(); ++i, gradients += width) {
    const size_t ahead = rows[std::min(i + kAhead, rows.size() - 1)] * width;
    prefetch_row(step.table.data + ahead, width);
    if (kOptimizer != kSgd) prefetch_row(step.squares.data() + ahead, width);
    if (kOptimizer == kAdam) prefetch_row(step.means.data() + ahead, width);
    for_each_vector<T>(0, width, [&](auto d, size_t column) HWY_ATTR {
      const size_t at = rows[i] * width + column;
      // Moves a running average in memory towards `value`, and returns it.
      const auto average = [&](T* held, auto value, T share) HWY_ATTR {
        const auto old = hn::LoadU(d, held);
        const auto moved = hn::MulAdd(hn::Sub(value, old), hn::Set(d, share), old);
        hn::StoreU(moved, d, held);
        return moved;
      };
      auto move = hn::LoadU(d, gradients + column);
      auto square = hn::Mul(move, move);
      if (kOptimizer == kAdagrad) {
        square = hn::Add(square, hn::LoadU(d, &step.squares[at]));
        hn::StoreU(square, d, &step.squares[at]);
      } else if (kOptimizer == kAdam) {
        square = average(&step.squares[at], square, square_share);
        move = average(&step.means[at], move, mean_share);
      }
      if (kOptimizer != kSgd) move = hn::Div(move, hn::Add(hn::Sqrt(square), hn::Set(d, epsilon)));
      T* weights = step.table.data + at;
      hn::StoreU(hn::NegMulAdd(move, hn::Set(d, rate), hn::LoadU(d, weights)), d, weights);
    });
  }
}

template <class T>
void update(const ops::SparseStep<T>& step, std::span<const uint32_t> rows, const T* gradients) {
  using enum ops::Optimizer;
  if (step.optimizer == kSgd) return update_as<kSgd>(step, rows, gradients);
  if (step.optimizer == kAdagrad) return update_as<kAdagrad>(step, rows, gradients);
  update_as<kAdam>(step, rows, gradients);
}

RowKernels<float> float_rows() {
  return {weight_gradients<float>, weight_gradients_by_id<float>, update<float>};
}
RowKernels<double> double_rows() {
  return {weight_gradients<double>, weight_gradients_by_id<double>, update<double>};
}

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
  return list.visit([range](const auto* indices) HWY_ATTR { return summarise(indices, range); });
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(float_rows);
HWY_EXPORT(double_rows);
HWY_EXPORT(summarise_indices);

template <>
RowKernels<float> row_kernels() {
  return HWY_DYNAMIC_DISPATCH(float_rows)();
}

template <>
RowKernels<double> row_kernels() {
  return HWY_DYNAMIC_DISPATCH(double_rows)();
}

IndexSummary summarise_indices(ops::Indices list, Range range) {
  return HWY_DYNAMIC_DISPATCH(summarise_indices)(list, range);
}

}  // namespace gradfold::kernels
#endif
