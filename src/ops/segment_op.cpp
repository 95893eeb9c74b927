#include "ops/segment_op.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "device/plugins.h"

namespace gradfold::ops {
namespace {

// At width 1, unsorted entries go straight into private copies of the result if it fits in cache.
constexpr size_t kMostScatteredSegments = size_t{1} << 18;
// Each owner of segments reads all the ids of its slice, so more would gain nothing.
constexpr size_t kMostOwners = 8;
// Each of these is visited after every block of entries.
constexpr size_t kMostLongSegments = 256;
// A larger result would leave the last cache, where it is cheaper to sort the ids.
constexpr size_t kMostBytesInPlace = size_t{16} << 20;
// In bytes. With longer rows and a state of two fields, jumping between states costs more than a
// sort.
constexpr size_t kLongestPairedRow = 128;
// An output this large will not be in cache when it is read, so it is written past the cache.
constexpr size_t kStreamBytes = size_t{16} << 20;

template <class T>
const kernels::SegmentKernels<T>& kernels_for(Reducer reducer) {
  const auto* found = kernels::segment_kernels<T>(reducer);
  if (found == nullptr) fail_usage("there is no reducer {}", static_cast<int>(reducer));
  return *found;
}

}  // namespace

void check_size(std::string_view name, size_t size, size_t rows, size_t width) {
  size_t wanted = 0;
  if (__builtin_mul_overflow(rows, width, &wanted) || size != wanted) {
    fail_usage("{} has {} values, but must have {} × {}", name, size, rows, width);
  }
}

template <class T>
SegmentOp<T>::SegmentOp(const Context& context, const Reduction<T>& reduction)
    : context_(context),
      kernels_(kernels_for<T>(reduction.reducer)),
      reducer_(reduction.reducer),
      has_indices_(reduction.indices.has_value()),
      grouping_(context, reduction.segments, reduction.values.rows, reduction.indices,
                reduction.padding_idx),
      arrays_{reduction.values, reduction.weights.data()} {
  if (kernels_.traits.weighted) {
    check_size("weights", reduction.weights.size(), grouping_.entries(), 1);
  } else if (!reduction.weights.empty()) {
    fail_usage("only the weighted sum takes weights");
  }
  if (kernels_.traits.has_argument && grouping_.entries() > kMostIndexed) {
    fail("max and min take at most {} entries; got {}", kMostIndexed, grouping_.entries());
  }
}

template <class T>
void SegmentOp<T>::group() {
  grouping_.group(context_);
  arrays_.offsets = grouping_.offsets().data();
  arrays_.rows = grouping_.rows();
  arrays_.positions = grouping_.positions();
}

template <class T>
std::optional<DeviceSegments<T>> SegmentOp<T>::on_device() {
  if (device_of(context_) == nullptr) return std::nullopt;
  group();
  return DeviceSegments<T>{context_, reducer_, arrays_, segments()};
}

template <class T>
void SegmentOp<T>::reduce_grouped() {
  group();
  const WorkPlan plan(grouping_.offsets(), width());
  const size_t state_size = kernels::kStateFields * width();
  Buffer<T> states(plan.pieces.size() * state_size);
  for_each_task(context_, plan.pieces.size() + plan.runs.size(), [&](size_t task, size_t) {
    if (task >= plan.pieces.size())
      return kernels_.reduce(arrays_, plan.runs[task - plan.pieces.size()]);
    kernels_.reduce_piece(arrays_, plan.pieces[task], &states[task * state_size]);
  });
  for_each_task(context_, plan.long_groups.size(), [&](size_t task, size_t) {
    const auto [segment, pieces] = plan.long_groups[task];
    kernels_.fold_pieces(arrays_, segment, &states[pieces.begin * state_size], pieces.size());
  });
}

// Each slice of the entries goes into a copy of the result, as it lies. That needs no sort, and
// reads memory in order. Threads that have no slice of their own share one's segments. It declines
// if the result would not stay in cache, or if too many segments are long.
template <class T>
bool SegmentOp<T>::reduce_in_place(Indices ids) {
  const bool has_second_field = kernels_.traits.saved_fields > 0;
  const size_t size = segments() * width();
  if (size * sizeof(T) > kMostBytesInPlace ||
      (has_second_field && width() * sizeof(T) > kLongestPairedRow))
    return false;
  const size_t slices = slices_for_copies(ids.size(), 2 * segments());
  Buffer<uint32_t> counts = count_by_slice(context_, ids, segments(), slices);
  add_up_pieces(counts.data(), {0, slices}, segments());
  std::vector<uint32_t> long_segments;
  for (uint32_t segment = 0; segment < segments(); ++segment) {
    if (counts[segment] > task_length(width())) long_segments.push_back(segment);
  }
  if (long_segments.size() > kMostLongSegments) return false;
  const size_t totals_size = long_segments.size() * kernels::kStateFields * width();
  Buffer<T> totals(slices * totals_size);
  const size_t saved_size = has_second_field ? segments() * saved_width() : 0;
  if (arrays_.saved == nullptr) {
    own_saved_.reset(saved_size);
    arrays_.saved = own_saved_.data();
  }
  Buffer<T> copies((slices - 1) * (size + saved_size));
  std::vector<kernels::SegmentArrays<T>> arrays(slices, arrays_);
  for (size_t slice = 1; slice < slices; ++slice) {
    arrays[slice].out = &copies[(slice - 1) * (size + saved_size)];
    arrays[slice].saved = arrays[slice].out + size;
  }
  const size_t owners = std::min(ceil_div(context_.threads(), slices), kMostOwners);
  for_each_task(context_, slices * owners, [&](size_t task, size_t) {
    const size_t slice = task / owners;
    kernels_.reduce_in_place(
        arrays[slice],
        {ids, part_of(ids.size(), slices, slice), part_of(segments(), owners, task % owners),
         owners == 1, long_segments, totals.data() + slice * totals_size});
  });
  for_each_slice(context_, segments(), task_length(width()), [&](Range range, size_t) {
    kernels_.finish_in_place(arrays_, range, std::span(arrays).subspan(1), counts.data());
  });
  return true;
}

template <class T>
void SegmentOp<T>::reduce_scattered(Indices ids) {
  const size_t slices = slices_for_copies(ids.size(), segments());
  const size_t state_size = segments() * kernels_.scatter_width;
  Buffer<T> states(slices * state_size);
  for_each_task(context_, slices, [&](size_t slice, size_t) {
    kernels_.scatter(arrays_, ids, part_of(ids.size(), slices, slice), segments(),
                     &states[slice * state_size]);
  });
  for_each_slice(context_, segments(), task_length(1), [&](Range range, size_t) {
    kernels_.fold_scattered(arrays_, range, segments(), states.data(), slices);
  });
}

template <class T>
void SegmentOp<T>::forward(std::span<T> out, std::span<T> saved, std::span<int64_t> argument) {
  check_size("out", out.size(), segments(), width());
  if (!saved.empty()) check_size("saved", saved.size(), segments(), saved_width());
  if (!argument.empty()) {
    if (!kernels_.traits.has_argument) fail_usage("only max and min have an argument");
    check_size("argument", argument.size(), segments(), width());
    if (saved.empty()) saved = own_saved_ = Buffer<T>(segments() * saved_width());
  }
  if (out.empty()) return;
  arrays_.out = out.data();
  arrays_.saved = saved.empty() ? nullptr : saved.data();
  if (const auto device = on_device()) {
    device->reduce();
  } else if (const auto& ids = grouping_.unsorted_ids();
             ids && width() == 1 && segments() <= kMostScatteredSegments) {
    reduce_scattered(*ids);
  } else if (!ids || !reduce_in_place(*ids)) {
    reduce_grouped();
  }
  for_each_slice(context_, argument.size(), task_length(1), [&](Range range, size_t) {
    for (size_t i = range.begin; i < range.end; ++i) {
      const auto position =
          std::bit_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(saved[i]);
      argument[i] = position > kMostIndexed ? -1 : static_cast<int64_t>(position);
    }
  });
}

// Unsorted ids are read from the caller's memory, which may have changed since the last pass. So
// each slice is checked again, which also brings it into cache.
template <class T>
template <class Task>
void SegmentOp<T>::for_each_slice_of_ids(const Task& task) const {
  const Indices ids = *grouping_.unsorted_ids();
  for_each_slice(context_, ids.size(), task_length(width()), [&](Range entries, size_t) {
    if (kernels::summarise_indices(ids, entries).largest >= segments())
      check_indices(Context(1), "ids", ids, segments());
    task(ids, entries);
  });
}

template <class T>
void SegmentOp<T>::begin_backward(std::span<const T> gradient, std::span<const T> saved) {
  check_size("the gradient", gradient.size(), segments(), width());
  if (saved.empty() && segments() * saved_width() > 0) {
    if (grouping_.unsorted_ids() && arrays_.out != nullptr)
      for_each_slice_of_ids([](Indices, Range) {});
    own_saved_.reset(segments() * saved_width());
    if (kernels_.traits.saved_fields > 0) {
      Buffer<T> out(gradient.size());
      forward(out, own_saved_);
    } else {  // the counts alone
      group();
      for (size_t i = 0; i < segments(); ++i)
        own_saved_[i] = static_cast<T>(arrays_.offsets[i + 1] - arrays_.offsets[i]);
    }
    saved = own_saved_;
  }
  check_size("saved", saved.size(), segments(), saved_width());
  arrays_.gradient = gradient.data();
  arrays_.saved = const_cast<T*>(saved.data());  // backward kernels only read it
}

template <class T>
void SegmentOp<T>::backward(std::span<const T> gradient, std::span<const T> saved,
                            std::span<T> values_gradient) {
  if (has_indices_) fail_usage("with indices, the gradient is given as rows and values");
  check_size("the values' gradient", values_gradient.size(), arrays_.values.rows, width());
  begin_backward(gradient, saved);
  if (values_gradient.empty()) return;
  T* out = values_gradient.data();
  if (const auto device = on_device()) return device->spread(out, arrays_.positions);
  const bool stream =
      values_gradient.size_bytes() >= kStreamBytes && reinterpret_cast<uintptr_t>(out) % 64 == 0;
  // With much saved for each segment, it is cheaper to jump between rows than between segments.
  const bool by_segment = stream && kernels_.traits.saved_fields > 0 && grouping_.is_grouped() &&
                          width() * sizeof(T) % 64 == 0;
  if (grouping_.unsorted_ids() && !by_segment) {
    return for_each_slice_of_ids([&](Indices ids, Range entries) {
      kernels_.spread_by_id(arrays_, ids, entries, out, stream);
    });
  }
  group();
  for_each_slice(context_, grouping_.entries(), task_length(width()), [&](Range slots, size_t) {
    kernels_.spread(arrays_, segment_of(grouping_.offsets(), slots.begin), slots, out, stream);
  });
}

template <class T>
void SegmentOp<T>::weights_backward(std::span<const T> gradient, std::span<T> weights_gradient) {
  if (!kernels_.traits.weighted) fail_usage("only the weighted sum has weights");
  check_size("the weights' gradient", weights_gradient.size(), grouping_.entries(), 1);
  begin_backward(gradient, {});
  if (const auto device = on_device()) {
    std::fill(weights_gradient.begin(), weights_gradient.end(), T{0});
    return device->weigh(weights_gradient.data());
  }
  if (grouping_.unsorted_ids()) {
    return for_each_slice_of_ids([&](Indices ids, Range entries) {
      kernels_.weight_gradients_by_id(arrays_, ids, entries, weights_gradient.data());
    });
  }
  group();
  if (grouping_.slots() < grouping_.entries())
    std::fill(weights_gradient.begin(), weights_gradient.end(), T{0});
  for_each_slice(context_, grouping_.slots(), task_length(width()), [&](Range slots, size_t) {
    kernels_.weight_gradients(arrays_, segment_of(grouping_.offsets(), slots.begin), slots,
                              weights_gradient.data());
  });
}

template class SegmentOp<float>;
template class SegmentOp<double>;

}  // namespace gradfold::ops
