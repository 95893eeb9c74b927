#pragma once

#include <deque>
#include <span>
#include <vector>

#include "device/device.h"

namespace gradfold {

using stream::detail::Piece;

// A job has the device to itself, and holds memory there, within the cap, until the job ends.
class DeviceJob {
 public:
  explicit DeviceJob(Device& device);
  ~DeviceJob();
  DeviceJob(const DeviceJob&) = delete;
  DeviceJob& operator=(const DeviceJob&) = delete;

  const stream::Limits& limits() const { return queue_.limits(); }
  size_t bytes_left() const { return cap_ - used_; }
  // Throws unless that many more bytes are left.
  void require(size_t bytes) const;

  template <class T>
  T* allocate(size_t count) {
    return reinterpret_cast<T*>(allocate_bytes(count * sizeof(T)));
  }
  template <class T>
  T* keep(std::span<const T> values) {
    T* copy = allocate<T>(values.size());
    write(copy, values.data(), values.size());
    return copy;
  }
  // Pins host memory until the job ends, if the back end can.
  void pin(const void* host, size_t bytes);

  // These three are in order with the kernels. The first two return when the copy is done.
  template <class T>
  void write(T* device, const T* host, size_t count) {
    copy(device, host, count * sizeof(T));
  }
  template <class T>
  void read(T* host, const T* device, size_t count) {
    copy(host, device, count * sizeof(T));
  }
  template <class T>
  void clear(T* device, size_t count) {
    if (count > 0) queue_.fill(stream::kCompute, device, 0, count * sizeof(T));
  }
  void finish() { queue_.finish(); }

  template <class Kernel>
  void launch_groups(const Kernel& kernel, size_t groups, size_t local_bytes) {
    if (groups > 0) device_.launch(Kernel::kName, &kernel, sizeof kernel, {groups, local_bytes});
  }
  // Launches enough groups for `items`, which the kernel divides with for_own_items.
  template <class Kernel>
  void launch(const Kernel& kernel, size_t items, size_t local_bytes = 0) {
    launch_groups(kernel, stream::detail::groups_for(items, limits().lanes, limits().groups),
                  local_bytes);
  }

  // Takes the two slots that batches pass through, and returns the size of each: `wanted` bytes if
  // there is room, and never fewer than `least`.
  size_t open_slots(size_t least, size_t wanted);

  // See stream::detail::Pipeline.
  template <class Describe, class Launch, class Arrived>
  void stream(size_t batches, const Describe& describe, const Launch& launch,
              const Arrived& arrived) {
    device_.most_batches = batches > device_.most_batches ? batches : device_.most_batches;
    stream::detail::Pipeline(queue_, slots_[0], slots_[1]).run(batches, describe, launch, arrived);
  }

 private:
  char* allocate_bytes(size_t bytes);
  void copy(void* to, const void* from, size_t bytes);

  Device& device_;
  std::lock_guard<std::recursive_mutex> lock_;
  stream::Queue& queue_;
  size_t cap_;
  size_t used_ = 0;
  std::deque<stream::Memory> blocks_;
  std::vector<const void*> pinned_;
  char* slots_[2] = {};
};

}  // namespace gradfold
