#include "device/job.h"

#include <algorithm>
#include <cstring>

namespace gradfold {

using stream::detail::aligned;
using stream::detail::kAlignment;

DeviceJob::DeviceJob(Device& device, size_t held)
    : device_(device),
      lock_(device.busy),
      queue_(device.queue()),
      cap_(std::min(queue_.free_bytes() / 10 * 9 + held,
                    device.memory_cap > 0 ? device.memory_cap : SIZE_MAX)),
      used_(held) {
  device.most_batches = 0;
}

void DeviceJob::unpin_all() noexcept {
  for (const void* host : pinned_) queue_.unpin(host);
  pinned_.clear();
}

void DeviceJob::require(size_t bytes) const {
  if (bytes <= bytes_left()) return;
  throw Error(Error::Kind::kDevice,
              "out of device memory on " + limits().name + ": this needs at least " +
                  std::to_string(used_ + bytes) + " bytes, and may use " + std::to_string(cap_) +
                  (cap_ == device_.memory_cap ? "; raise device_memory (--device-memory)"
                                              : "; free some, or use a smaller model or the CPU"));
}

char* DeviceJob::allocate_bytes(size_t bytes) {
  if (bytes == 0) return nullptr;
  require(aligned(bytes));
  used_ += aligned(bytes);
  return blocks_.emplace_back(queue_, bytes).data();
}

void DeviceJob::pin(const void* host, size_t bytes) {
  constexpr size_t kFewestPinnedBytes = size_t{1} << 20;  // less is quicker to copy than to pin
  if (bytes >= kFewestPinnedBytes && queue_.pin(host, bytes)) pinned_.push_back(host);
}

void DeviceJob::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  queue_.copy(stream::kCompute, to, from, bytes);
  finish();
}

void DeviceJob::finish() {
  queue_.finish();
  device_.message_bytes = 0;
}

void DeviceJob::post_bytes(void* device, const void* host, size_t bytes) {
  constexpr size_t kRoom = size_t{4} << 20;
  if (bytes == 0 || bytes > kRoom) return copy(device, host, bytes);
  if (device_.message_bytes + bytes > kRoom) finish();
  char* staged = device_.staging(Device::kMessages, kRoom) + device_.message_bytes;
  device_.message_bytes += aligned(bytes);
  std::memcpy(staged, host, bytes);
  queue_.copy(stream::kCompute, device, staged, bytes);
}

size_t DeviceJob::open_slots(size_t least, size_t wanted) {
  require(2 * aligned(least));
  const size_t room = std::min(bytes_left() / 2, limits().largest_block) / kAlignment * kAlignment;
  const size_t bytes = std::max(least, std::min(wanted, room));
  for (char*& slot : slots_) slot = allocate_bytes(bytes);
  return bytes;
}

const char* Message::add_bytes(const void* values, size_t bytes) {
  if (bytes == 0) return nullptr;
  const size_t first = bytes_.size();
  if (first + bytes > room_)
    throw Error(Error::Kind::kDevice, "a tree is larger than its options allow");
  bytes_.resize(std::min(room_, first + room_for<char>(bytes)));
  std::memcpy(&bytes_[first], values, bytes);
  return device_ + first;
}

void Message::send() {
  job_.post(device_, bytes_.data(), bytes_.size());
  bytes_.clear();
}

}  // namespace gradfold
