#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "device/device.h"

namespace gradfold {

using stream::detail::Piece;

// A job has the device to itself, and holds memory there, within the cap, until the job ends.
class DeviceJob {
 public:
  // `held` bytes that are on the device already count towards the cap.
  explicit DeviceJob(Device& device, size_t held = 0);

  Device& device() const { return device_; }
  const stream::Limits& limits() const { return queue_.limits(); }
  size_t bytes_left() const { return cap_ > used_ ? cap_ - used_ : 0; }
  // Throws unless that many more bytes are left.
  void require(size_t bytes) const;

  template <class T>
  T* allocate(size_t count) {
    return reinterpret_cast<T*>(allocate_bytes(count * sizeof(T)));
  }
  template <class T>
  T* keep(std::span<const T> values) {
    T* copy = allocate<T>(values.size());
    post(copy, values.data(), values.size());
    return copy;
  }
  // Pins host memory until unpin_all, if the back end can.
  void pin(const void* host, size_t bytes);
  void unpin_all() noexcept;

  // These four are in order with the kernels. The first two return when the copy is done. `post`
  // takes a copy of the host's values, and so need not wait.
  template <class T>
  void write(T* device, const T* host, size_t count) {
    copy(device, host, count * sizeof(T));
  }
  template <class T>
  void read(T* host, const T* device, size_t count) {
    copy(host, device, count * sizeof(T));
  }
  template <class T>
  void post(T* device, const T* host, size_t count) {
    post_bytes(device, host, count * sizeof(T));
  }
  template <class T>
  void clear(T* device, size_t count) {
    if (count > 0) queue_.fill(stream::kCompute, device, 0, count * sizeof(T));
  }
  void finish();

  // A group has as many of `lanes` as the device allows, or with 0 the usual number.
  template <class Kernel>
  void launch_groups(const Kernel& kernel, size_t groups, size_t local_bytes, size_t lanes = 0) {
    device_.launch(kernel, {groups, local_bytes, std::min(lanes, limits().most_lanes)});
  }
  // Launches enough groups for `items`, which the kernel divides with for_own_items.
  template <class Kernel>
  void launch(const Kernel& kernel, size_t items, size_t local_bytes = 0) {
    launch_groups(kernel, device_.groups_for(items), local_bytes);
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
  void post_bytes(void* device, const void* host, size_t bytes);

  Device& device_;
  std::lock_guard<std::recursive_mutex> lock_;
  stream::Queue& queue_;
  size_t cap_;
  size_t used_;
  std::deque<stream::Memory> blocks_;
  std::vector<const void*> pinned_;
  char* slots_[2] = {};
};

// Several small arrays that go to the device in one copy. Each message replaces the last there.
class Message {
 public:
  // Returns the room that an array takes.
  template <class T>
  static constexpr size_t room_for(size_t count) {
    return (count * sizeof(T) + 15) / 16 * 16;
  }

  Message(DeviceJob& job, size_t room)
      : job_(job), room_(room), device_(job.allocate<char>(room)) {}

  // Returns where the array will be on the device, or null if it is empty.
  template <class T>
  const T* add(const std::vector<T>& values) {
    return reinterpret_cast<const T*>(add_bytes(values.data(), values.size() * sizeof(T)));
  }
  void send();

 private:
  const char* add_bytes(const void* values, size_t bytes);

  DeviceJob& job_;
  size_t room_;
  char* device_;
  std::vector<char> bytes_;
};

}  // namespace gradfold
