// Segment reductions, embedding bags and the gradient histogram, over the caller's memory. T is
// float or double. No result depends on the thread count, and no index is used, and nothing is
// written, before every index has been checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"

namespace gradfold::ops {

enum class Reducer { kSum, kWeightedSum, kMean, kMax, kMin, kLogSumExp, kLogMeanExp };

// Row-major and contiguous. A row of any shape is `width` elements.
template <class T>
struct Matrix {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t width = 1;
};

// A view of 32-bit or 64-bit integers.
class Indices {
 public:
  Indices() = default;
  Indices(std::span<const std::int32_t> list) : data_(list.data()), size_(list.size()) {}
  Indices(std::span<const std::int64_t> list)
      : data_(list.data()), size_(list.size()), wide_(true) {}
  template <class Integer>
  Indices(const std::vector<Integer>& list) : Indices(std::span<const Integer>(list)) {}

  std::size_t size() const { return size_; }

 private:
  friend struct gradfold::Internals;

  // Calls `visitor` with a pointer of the right type.
  template <class Visitor>
  auto visit(const Visitor& visitor) const {
    return wide_ ? visitor(static_cast<const std::int64_t*>(data_))
                 : visitor(static_cast<const std::int32_t*>(data_));
  }

  const void* data_ = nullptr;
  std::size_t size_ = 0;
  bool wide_ = false;
};

// Which segment each entry belongs to. The entries are the rows of the values or, in a bag, the
// indices.
struct Segments {
  enum class Kind { kOffsets, kLengths, kIds, kEqual };

  // From 0 up to the number of entries, one more than there are segments.
  static Segments offsets(Indices list) { return {Kind::kOffsets, list, std::nullopt}; }
  static Segments lengths(Indices list) { return {Kind::kLengths, list, std::nullopt}; }
  // One for each entry, in any order. Without a count, the largest id is the last segment.
  static Segments ids(Indices list, std::optional<std::size_t> count = std::nullopt) {
    return {Kind::kIds, list, count};
  }
  // Runs of equal length. One run reduces a dense array's leading axes; with rows of width 1, a
  // run for each result reduces its trailing axes.
  static Segments equal(std::size_t count) { return {Kind::kEqual, {}, count}; }

  Kind kind = Kind::kEqual;
  Indices list;
  std::optional<std::size_t> count;
};

template <class T>
struct Reduction {
  Reducer reducer = Reducer::kSum;
  Matrix<const T> values;
  Segments segments;
  std::optional<Indices> indices = {};           // makes a bag: entry i is the row indices[i]
  std::span<const T> weights = {};               // one for each entry, for kWeightedSum
  std::optional<std::int64_t> padding_idx = {};  // entries with this index are skipped
};

template <class T>
using Span = std::span<std::type_identity_t<T>>;

// `out` is (segments, width). An empty segment gives 0, or −infinity for the last two reducers.
// For kMax and kMin, `argument` may take the first entry that holds each result, or −1.
template <class T>
GRADFOLD_API void segment_reduce(const Context& context, const Reduction<T>& reduction, Span<T> out,
                                 std::span<std::int64_t> argument = {});

// Below, `gradient` is that of `out`. Without indices, the values' gradient has their shape.
template <class T>
GRADFOLD_API void segment_reduce_backward(const Context& context, const Reduction<T>& reduction,
                                          Span<const T> gradient, Span<T> values_gradient);

template <class T>
struct RowGradient {
  std::vector<std::int64_t> rows;  // distinct and ascending
  std::vector<T> values;           // (rows, width)
};

// With indices, it is given for the rows in use alone.
template <class T>
GRADFOLD_API RowGradient<T> segment_reduce_backward(const Context& context,
                                                    const Reduction<T>& reduction,
                                                    Span<const T> gradient);

template <class T>
GRADFOLD_API void segment_weights_backward(const Context& context, const Reduction<T>& reduction,
                                           Span<const T> gradient, Span<T> weights_gradient);

enum class Optimizer { kSgd, kAdagrad, kAdam };

// One step on a table. The state has the table's shape and starts at zero; only the rows that have
// a gradient change, so Adam is lazy.
template <class T>
struct SparseStep {
  Optimizer optimizer = Optimizer::kSgd;
  Matrix<T> table;
  double learning_rate = 0.01;
  std::span<T> squares = {};  // Adagrad and Adam
  std::span<T> means = {};    // Adam
  std::int64_t step = 1;      // Adam; counts from 1
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// `gradients` is (rows, width). A row that is listed twice is updated once, by the sum.
template <class T>
GRADFOLD_API void sparse_update(const Context& context, Indices rows, Span<const T> gradients,
                                const SparseStep<T>& step);

// A bag's backward pass and its table's update in one, without storing the gradient.
template <class T>
GRADFOLD_API void segment_reduce_update(const Context& context, const Reduction<T>& reduction,
                                        Span<const T> gradient, const SparseStep<T>& step);

struct HistogramBin {
  double gradient = 0;
  double hessian = 0;
  std::int64_t count = 0;
};

// Sums the rows' gradients and hessians by feature and bin, into (features, bin_count). `bins` is
// (rows, features). Without hessians each is 1. `rows` picks distinct rows in ascending order.
GRADFOLD_API std::vector<HistogramBin> gradient_histogram(const Context& context,
                                                          Matrix<const std::uint8_t> bins,
                                                          std::size_t bin_count,
                                                          std::span<const float> gradients,
                                                          std::span<const float> hessians = {},
                                                          std::optional<Indices> rows = {});

}  // namespace gradfold::ops
