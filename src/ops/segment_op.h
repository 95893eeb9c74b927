#pragma once

#include <functional>
#include <span>

#include "kernels/segment.h"
#include "ops/device_segments.h"
#include "ops/grouping.h"

namespace gradfold::ops {

// One checked reduction, and its passes. `saved` is (segments, saved_width()): the forward pass
// fills it if it is given, and a backward pass that is not given it works it out again.
template <class T>
class SegmentOp {
 public:
  SegmentOp(const Context& context, const Reduction<T>& reduction);

  size_t segments() const { return grouping_.segments(); }
  size_t saved_width() const { return kernels_.traits.saved_width(width()); }
  void adopt(const GroupedEntries& known) { grouping_.adopt(context_, known); }

  void forward(std::span<T> out, std::span<T> saved = {}, std::span<int64_t> argument = {});
  void backward(std::span<const T> gradient, std::span<const T> saved,
                std::span<T> values_gradient);
  void weights_backward(std::span<const T> gradient, std::span<T> weights_gradient);

  // With indices. `allocate` is told the number of distinct rows, and returns where they and their
  // gradients go.
  using Allocate = std::function<std::pair<int64_t*, T*>(size_t rows)>;
  void rows_backward(std::span<const T> gradient, std::span<const T> saved,
                     const Allocate& allocate);
  void update(std::span<const T> gradient, std::span<const T> saved, const SparseStep<T>& step);

 private:
  struct RowGroups;
  // Gets the gradients of the distinct rows from number `first` on.
  using Consume =
      std::function<void(size_t first, std::span<const uint32_t> rows, const T* gradients)>;
  // Gets the same rows a little earlier, so that it can prefetch them.
  using Announce = std::function<void(std::span<const uint32_t> rows)>;

  size_t width() const { return arrays_.values.width; }
  void group();
  std::optional<DeviceSegments<T>> on_device();
  void sum_by_row_on_device(const RowGroups& groups, const Consume& consume) const;
  void reduce_grouped();
  bool reduce_in_place(Indices ids);
  void reduce_scattered(Indices ids);
  template <class Task>
  void for_each_slice_of_ids(const Task& task) const;
  void begin_backward(std::span<const T> gradient, std::span<const T> saved);
  RowGroups group_by_row() const;
  void sum_by_row(const RowGroups& groups, const Announce& announce, const Consume& consume) const;

  const Context& context_;
  const kernels::SegmentKernels<T>& kernels_;
  Reducer reducer_;
  bool has_indices_;
  Grouping grouping_;
  kernels::SegmentArrays<T> arrays_;
  Buffer<T> own_saved_;
};

// Throws unless `name` holds rows × width values.
void check_size(std::string_view name, size_t size, size_t rows, size_t width);

}  // namespace gradfold::ops
