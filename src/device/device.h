// A device that runs the library's own kernels. This header, device/job.h and the kernels need the
// standard library alone, so that plug-ins and their self-check build on a bare machine.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "gradfold/stream/pipeline.h"

// Unrolls the next loop, so that the arrays that it indexes stay in a GPU's registers.
#ifdef __CUDA_ARCH__
#define GRADFOLD_UNROLL _Pragma("unroll")
#else
#define GRADFOLD_UNROLL
#endif

namespace gradfold {

// A kernel is a plain struct of arguments with a `kName` and a const operator()(item). It is listed
// in plugins/backend.h. Functions that it shares with the CPU are constexpr.
class Device {
 public:
  explicit Device(std::unique_ptr<stream::Queue> queue) : queue_(std::move(queue)) {}
  virtual ~Device() = default;

  stream::Queue& queue() { return *queue_; }

  // Any threads may call this at once, if they name a stream.
  template <class Kernel>
  void launch(const Kernel& kernel, stream::LaunchShape shape) {
    if (shape.groups > 0) launch_named(Kernel::kName, &kernel, sizeof kernel, shape);
  }
  // Enough groups for `items`, which a kernel divides with for_own_items. Several fillings of the
  // device keep the last of them from running alone for long.
  size_t groups_for(size_t items) {
    return stream::detail::groups_for(items, queue().limits().lanes, 8 * queue().limits().groups);
  }

  // Pinned host memory is slow to get, so it is kept from one job to the next. This returns at
  // least `bytes` of it. Asking for more than before moves it.
  enum Staging { kEvenBatches, kOddBatches, kMessages };
  char* staging(Staging which, size_t bytes) {
    auto& [memory, size] = staging_[which];
    if (!memory || size < bytes) memory.emplace(queue(), size = bytes, stream::Memory::kPinned);
    return memory->data();
  }

  std::string name;          // such as "cuda:0"; two that have one name see the same memory
  size_t memory_cap = 0;     // bytes that one job may hold; 0 for most of the device's
  size_t most_batches = 0;   // in a pass of the latest job; 0 if its data stayed resident
  size_t message_bytes = 0;  // of the kMessages staging, which copies may still be reading
  std::recursive_mutex busy;

 private:
  virtual void launch_named(std::string_view kernel_name, const void* kernel, size_t bytes,
                            stream::LaunchShape shape) = 0;

  std::unique_ptr<stream::Queue> queue_;
  std::array<std::pair<std::optional<stream::Memory>, size_t>, 3> staging_{};
};

// What a plug-in exports, as `gradfold_plugin`. The functions throw if they cannot answer.
struct Plugin {
  const char* version;
  int (*count)();
  Device* (*open)(int index);
};

// Calls visit(i) for this item's part of [0, count), divided among all items or among its group.
template <class Item, class Visit>
GRADFOLD_DEVICE void for_own_items(const Item& item, size_t count, const Visit& visit) {
  const size_t step = item.groups() * item.lanes();
  for (size_t i = item.group() * item.lanes() + item.lane(); i < count; i += step) visit(i);
}

template <class Item, class Visit>
GRADFOLD_DEVICE void for_own_items_in_group(const Item& item, size_t count, const Visit& visit) {
  for (size_t i = item.lane(); i < count; i += item.lanes()) visit(i);
}

struct Plus {
  template <class T>
  constexpr T operator()(T a, T b) const {
    return a + b;
  }
};

// Every item of a group calls this, with `room` for a T a lane in local memory. It returns the join
// of the values up to the item's own, and leaves each item's result in `room` until the next call.
template <class Item, class T, class Join>
GRADFOLD_DEVICE T scan_in_group(const Item& item, T* room, T value, const Join& join) {
  const size_t lane = item.lane();
  item.barrier();
  room[lane] = value;
  for (size_t step = 1; step < item.lanes(); step *= 2) {
    item.barrier();
    if (lane >= step) value = join(room[lane - step], value);
    item.barrier();
    room[lane] = value;
  }
  item.barrier();
  return value;
}

// The same, but it returns the join of all the values.
template <class Item, class T, class Join>
GRADFOLD_DEVICE T fold_in_group(const Item& item, T* room, T value, const Join& join) {
  scan_in_group(item, room, value, join);
  return room[item.lanes() - 1];
}

}  // namespace gradfold
