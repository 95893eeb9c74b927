// A device that runs the library's own kernels. This header, device/job.h and the kernels need the
// standard library alone, so that plug-ins and their self-check build on a bare machine.
#pragma once

#include <mutex>
#include <string_view>

#include "gradfold/stream/pipeline.h"

namespace gradfold {

// A kernel is a plain struct of arguments with a `kName` and a const operator()(item). It is listed
// in plugins/backend.h. Functions that it shares with the CPU are constexpr.
class Device {
 public:
  virtual ~Device() = default;

  virtual stream::Queue& queue() = 0;
  virtual void launch(std::string_view name, const void* kernel, size_t bytes,
                      stream::LaunchShape shape) = 0;

  size_t memory_cap = 0;    // bytes that one job may hold; 0 for most of the device's
  size_t most_batches = 0;  // in a pass of the latest job; 0 if its data stayed resident
  std::recursive_mutex busy;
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

}  // namespace gradfold
