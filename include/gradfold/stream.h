// Applies your kernel to host arrays of any length, through fixed buffers on a device. It is
// header-only: compile with nvcc for CUDA, with icpx -fsycl for SYCL, or with any C++20 compiler
// for the CPU. See docs/devices.md.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>

#include "gradfold/stream/cpu.h"
#include "gradfold/stream/pipeline.h"

#if defined(__CUDACC__)
#include "gradfold/stream/cuda.h"
#elif defined(SYCL_LANGUAGE_VERSION)
#include "gradfold/stream/sycl.h"
#endif

namespace gradfold::stream {

#if defined(__CUDACC__)
using DefaultQueue = CudaQueue;
#elif defined(SYCL_LANGUAGE_VERSION)
using DefaultQueue = SyclQueue;
#else
/// The queue of the compiler in use: CudaQueue, SyclQueue or CpuQueue.
using DefaultQueue = CpuQueue;
#endif

/// A host array of (rows, per_row). With 0 values a row it is absent, and the kernel gets null.
template <class T>
struct Array {
  static_assert(std::is_trivially_copyable_v<T>);

  std::span<T> values;      ///< on the host
  std::size_t per_row = 1;  ///< the values in each row
  bool uploaded = true;     ///< false if the kernel only writes them
};

/// An array that the kernel reads. This and the next two take a vector, a span or any other
/// contiguous range.
template <class Range>
auto input(const Range& values, std::size_t per_row = 1) {
  return Array<const std::remove_reference_t<decltype(*std::data(values))>>{values, per_row};
}

/// An array that the kernel reads and writes.
template <class Range>
auto in_place(Range&& values, std::size_t per_row = 1) {
  using T = std::remove_reference_t<decltype(*std::data(values))>;
  static_assert(!std::is_const_v<T>, "an array that is written cannot be const");
  return Array<T>{values, per_row};
}

/// An array that the kernel writes, every value of it.
template <class Range>
auto output(Range&& values, std::size_t per_row = 1) {
  auto array = in_place(values, per_row);
  array.uploaded = false;
  return array;
}

/// The rows that are on the device.
struct Batch {
  std::size_t first_row;         ///< among all the rows
  std::size_t rows;              ///< how many there are
  std::uint64_t* first_invalid;  ///< where reject() records a row

  /// Makes the run fail, naming the lowest such row. `row` counts from the batch's first.
  template <class Item>
  GRADFOLD_DEVICE void reject(const Item& item, std::size_t row) const {
    item.lower(first_invalid, first_row + row);
  }
};

namespace detail {

template <class Kernel, class... T>
struct Bound {
  Kernel kernel;
  Batch batch;
  void* where[sizeof...(T) + 1];

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    call(item, std::index_sequence_for<T...>{});
  }
  template <class Item, std::size_t... kIndex>
  GRADFOLD_DEVICE void call(const Item& item, std::index_sequence<kIndex...> /*all*/) const {
    kernel(item, batch, static_cast<T*>(where[kIndex])...);
  }
};

template <class Kernel, std::size_t kArrays>
struct EachRow {
  Kernel kernel;
  std::size_t per_row[kArrays + 1];

  template <class Item, class... T>
  GRADFOLD_DEVICE void operator()(const Item& item, Batch batch, T*... arrays) const {
    for (std::size_t row = item.group() * item.lanes() + item.lane(); row < batch.rows;
         row += item.groups() * item.lanes()) {
      if (!call(batch.first_row + row, row, std::index_sequence_for<T...>{}, arrays...))
        batch.reject(item, row);
    }
  }
  template <std::size_t... kIndex, class... T>
  GRADFOLD_DEVICE bool call(std::size_t number, [[maybe_unused]] std::size_t row,
                            std::index_sequence<kIndex...> /*all*/, T*... arrays) const {
    if constexpr (std::is_void_v<decltype(kernel(number, arrays...))>) {
      kernel(number, (arrays + row * per_row[kIndex])...);
      return true;
    } else {
      return kernel(number, (arrays + row * per_row[kIndex])...);
    }
  }
};

}  // namespace detail

/// Applies a kernel to host arrays of any length, through two buffers on a device. A run throws if
/// an array's length does not fit, or if one that is written overlaps another other than row for
/// row.
template <class Backend = DefaultQueue>
class BatchStream {
 public:
  /// Holds two buffers of `buffer_bytes` on the device. A batch is as many rows as fit in one, up
  /// to `most_rows`. The queue must outlive the stream.
  explicit BatchStream(Backend& queue, std::size_t buffer_bytes = std::size_t{16} << 20,
                       std::size_t most_rows = SIZE_MAX)
      : queue_(queue),
        buffer_bytes_(buffer_bytes),
        most_rows_(most_rows),
        first_(queue, buffer_bytes),
        second_(queue, buffer_bytes),
        flag_(queue, sizeof(std::uint64_t)) {}

  /// Calls kernel(row, pointers...) for each row, with a pointer to that row of each array. A
  /// kernel that returns false rejects the row. After an error, what was written is unspecified.
  template <class Kernel, class... T>
  void for_each_row(std::size_t rows, const Kernel& kernel, Array<T>... arrays) {
    for_each_batch(rows, detail::EachRow<Kernel, sizeof...(T)>{kernel, {arrays.per_row...}}, 0,
                   arrays...);
  }

  /// Calls kernel(item, batch, pointers...) for each item of several work-groups, with a pointer to
  /// the batch's first row of each array. Items are described in gradfold/stream/queue.h.
  template <class Kernel, class... T>
  void for_each_batch(std::size_t rows, const Kernel& kernel, std::size_t local_bytes,
                      Array<T>... arrays) {
    const std::size_t size =
        batch_rows(rows, {Extent{arrays.values.data(), arrays.values.size(), arrays.per_row,
                                 sizeof(T), !std::is_const_v<T>}...});
    const Limits& limits = queue_.limits();
    if (local_bytes > limits.local_bytes)
      refuse("a work-group has " + std::to_string(limits.local_bytes) + " bytes of local memory");
    auto* flag = reinterpret_cast<std::uint64_t*>(flag_.data());
    const auto batch_at = [&](std::size_t index) {
      return Batch{index * size, std::min(size, rows - index * size), flag};
    };
    queue_.fill(kCompute, flag, 0xff, sizeof *flag);
    detail::Pipeline(queue_, first_.data(), second_.data())
        .run(
            rows / size + (rows % size != 0 ? 1 : 0),
            [&]([[maybe_unused]] std::size_t index) {
              return std::vector<detail::Piece>{piece_of(arrays, batch_at(index))...};
            },
            [&](std::size_t index, void* const* where) {
              detail::Bound<Kernel, T...> bound{kernel, batch_at(index), {}};
              std::copy_n(where, sizeof...(T), bound.where);
              queue_.launch(
                  bound,
                  {detail::groups_for(bound.batch.rows, limits.lanes, limits.groups), local_bytes});
            },
            [](std::size_t) {});
    std::uint64_t invalid = 0;
    queue_.copy(kCompute, &invalid, flag, sizeof invalid);
    queue_.finish();
    if (invalid < rows) {
      throw Error(Error::Kind::kData, "row " + std::to_string(invalid) +
                                          " is not valid for the kernel; mend or remove it");
    }
  }

 private:
  struct Extent {
    const void* data;
    std::size_t size;
    std::size_t per_row;
    std::size_t value_bytes;
    bool written;
  };

  [[noreturn]] static void refuse(const std::string& why) { throw Error(Error::Kind::kUsage, why); }

  // Batches overlap in time, so an array that is written may share memory only row for row.
  static bool clash(const Extent& a, const Extent& b) {
    const auto first = reinterpret_cast<std::uintptr_t>(a.data);
    const auto second = reinterpret_cast<std::uintptr_t>(b.data);
    const bool same_rows =
        first == second && a.per_row * a.value_bytes == b.per_row * b.value_bytes;
    return first < second + b.size * b.value_bytes && second < first + a.size * a.value_bytes &&
           (same_rows ? a.written && b.written : a.written || b.written);
  }

  std::size_t batch_rows(std::size_t rows, const std::vector<Extent>& arrays) const {
    std::size_t row_bytes = 0;
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const Extent& array = arrays[index];
      const std::string name = "array " + std::to_string(index);
      if (array.per_row == 0
              ? array.size != 0
              : array.size % array.per_row != 0 || array.size / array.per_row != rows) {
        refuse(name + " has " + std::to_string(array.size) + " values, which are not " +
               std::to_string(rows) + " rows of " + std::to_string(array.per_row));
      }
      for (std::size_t other = 0; other < index; ++other) {
        if (clash(array, arrays[other]))
          refuse(name + " overlaps array " + std::to_string(other) + "; use in_place, or a copy");
      }
      row_bytes += array.per_row * array.value_bytes;
    }
    if (rows == 0) return 1;
    const std::size_t padding = arrays.size() * detail::kAlignment;
    if (most_rows_ == 0 || buffer_bytes_ < padding + row_bytes) {
      refuse("a batch must hold a row, which needs buffers of " +
             std::to_string(padding + row_bytes) + " bytes");
    }
    return row_bytes == 0 ? most_rows_
                          : std::min(most_rows_, (buffer_bytes_ - padding) / row_bytes);
  }

  template <class T>
  static detail::Piece piece_of(Array<T> array, Batch batch) {
    T* first = array.values.data() + batch.first_row * array.per_row;
    detail::Piece piece{array.uploaded ? first : nullptr, nullptr,
                        batch.rows * array.per_row * sizeof(T)};
    if constexpr (!std::is_const_v<T>) piece.to = first;
    return piece;
  }

  Backend& queue_;
  std::size_t buffer_bytes_;
  std::size_t most_rows_;
  Memory first_;
  Memory second_;
  Memory flag_;
};

}  // namespace gradfold::stream
