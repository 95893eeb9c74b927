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

/// What a segment's entries become, column by column.
enum class Reducer {
  kSum,          ///< their sum
  kWeightedSum,  ///< the sum of each times its weight
  kMean,         ///< their mean
  kMax,          ///< the greatest; NaN wins
  kMin,          ///< the least; NaN wins
  kLogSumExp,    ///< the logarithm of the sum of their exponentials
  kLogMeanExp,   ///< the logarithm of the mean of their exponentials
};

/// Row-major and contiguous. A row of any shape is `width` elements.
template <class T>
struct Matrix {
  T* data = nullptr;      ///< (rows, width)
  std::size_t rows = 0;   ///< the number of rows
  std::size_t width = 1;  ///< the elements in a row
};

/// A view of 32-bit or 64-bit integers.
class Indices {
 public:
  Indices() = default;
  /// Views 32-bit integers.
  Indices(std::span<const std::int32_t> list) : data_(list.data()), size_(list.size()) {}
  /// Views 64-bit integers.
  Indices(std::span<const std::int64_t> list)
      : data_(list.data()), size_(list.size()), wide_(true) {}
  /// Views a vector of either.
  template <class Integer>
  Indices(const std::vector<Integer>& list) : Indices(std::span<const Integer>(list)) {}

  /// Returns how many there are.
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

/// Which segment each entry belongs to. The entries are the rows of the values or, in a bag, the
/// indices.
struct Segments {
  /// How `list` is to be read.
  enum class Kind {
    kOffsets,  ///< made by offsets()
    kLengths,  ///< made by lengths()
    kIds,      ///< made by ids()
    kEqual,    ///< made by equal()
  };

  /// From 0 up to the number of entries, one more than there are segments.
  static Segments offsets(Indices list) { return {Kind::kOffsets, list, std::nullopt}; }
  /// One for each segment. They add up to the number of entries.
  static Segments lengths(Indices list) { return {Kind::kLengths, list, std::nullopt}; }
  /// One for each entry, in any order. Without a count, the largest id is the last segment.
  static Segments ids(Indices list, std::optional<std::size_t> count = std::nullopt) {
    return {Kind::kIds, list, count};
  }
  /// Runs of equal length. One run reduces a dense array's leading axes; with rows of width 1, a
  /// run for each result reduces its trailing axes.
  static Segments equal(std::size_t count) { return {Kind::kEqual, {}, count}; }

  Kind kind = Kind::kEqual;          ///< which of the functions above made this
  Indices list;                      ///< what it was given
  std::optional<std::size_t> count;  ///< the number of segments, if it was given
};

/// One reduction. A function that takes it throws, before it writes anything, if a size is wrong or
/// an index is out of range; the message shows which.
template <class T>
struct Reduction {
  Reducer reducer = Reducer::kSum;               ///< what to work out
  Matrix<const T> values;                        ///< the rows to reduce
  Segments segments;                             ///< which belong together
  std::optional<Indices> indices = {};           ///< makes a bag: entry i is the row indices[i]
  std::span<const T> weights = {};               ///< one for each entry, for kWeightedSum
  std::optional<std::int64_t> padding_idx = {};  ///< entries with this index are skipped
};

/// A span that takes no part in deducing T.
template <class T>
using Span = std::span<std::type_identity_t<T>>;

/// Reduces into `out`, of (segments, width). An empty segment gives 0, or −infinity for the last
/// two reducers. For kMax and kMin, `argument` may take the first entry that holds each result, or
/// −1.
template <class T>
GRADFOLD_API void segment_reduce(const Context& context, const Reduction<T>& reduction, Span<T> out,
                                 std::span<std::int64_t> argument = {});

/// Given the `gradient` of the result, writes that of the values, in their shape. It is for a
/// reduction without indices.
template <class T>
GRADFOLD_API void segment_reduce_backward(const Context& context, const Reduction<T>& reduction,
                                          Span<const T> gradient, Span<T> values_gradient);

/// The gradient of a bag's table.
template <class T>
struct RowGradient {
  std::vector<std::int64_t> rows;  ///< distinct and ascending
  std::vector<T> values;           ///< (rows, width)
};

/// For a reduction with indices: returns the gradient of the rows that are in use.
template <class T>
GRADFOLD_API RowGradient<T> segment_reduce_backward(const Context& context,
                                                    const Reduction<T>& reduction,
                                                    Span<const T> gradient);

/// For kWeightedSum: writes the gradient of each entry's weight.
template <class T>
GRADFOLD_API void segment_weights_backward(const Context& context, const Reduction<T>& reduction,
                                           Span<const T> gradient, Span<T> weights_gradient);

/// How a gradient becomes a step.
enum class Optimizer {
  kSgd,      ///< plain gradient descent
  kAdagrad,  ///< as PyTorch's Adagrad
  kAdam,     ///< as PyTorch's SparseAdam
};

/// One step on a table. The state has the table's shape and starts at zero; only the rows that have
/// a gradient change, so Adam is lazy.
template <class T>
struct SparseStep {
  Optimizer optimizer = Optimizer::kSgd;  ///< the rule
  Matrix<T> table;                        ///< is changed in place
  double learning_rate = 0.01;            ///< 0 or more
  std::span<T> squares = {};              ///< Adagrad and Adam
  std::span<T> means = {};                ///< Adam
  std::int64_t step = 1;                  ///< Adam; counts from 1
  double beta1 = 0.9;                     ///< Adam's decay of the means
  double beta2 = 0.999;                   ///< Adam's decay of the squares
  double epsilon = 1e-8;                  ///< added to the root of the squares
};

/// `gradients` is (rows, width). A row that is listed twice is updated once, by the sum.
template <class T>
GRADFOLD_API void sparse_update(const Context& context, Indices rows, Span<const T> gradients,
                                const SparseStep<T>& step);

/// A bag's backward pass and its table's update in one, without storing the gradient.
template <class T>
GRADFOLD_API void segment_reduce_update(const Context& context, const Reduction<T>& reduction,
                                        Span<const T> gradient, const SparseStep<T>& step);

/// The sums of the rows in one bin of one feature.
struct HistogramBin {
  double gradient = 0;     ///< the sum of their gradients
  double hessian = 0;      ///< the sum of their hessians
  std::int64_t count = 0;  ///< how many there are
};

/// Sums the rows' gradients and hessians by feature and bin, into (features, bin_count). `bins` is
/// (rows, features). Without hessians each is 1. `rows` picks distinct rows in ascending order.
/// Throws if a bin is not below `bin_count`.
GRADFOLD_API std::vector<HistogramBin> gradient_histogram(const Context& context,
                                                          Matrix<const std::uint8_t> bins,
                                                          std::size_t bin_count,
                                                          std::span<const float> gradients,
                                                          std::span<const float> hessians = {},
                                                          std::optional<Indices> rows = {});

}  // namespace gradfold::ops
