// What a back end provides. Include gradfold/stream.h in place of this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#include "gradfold/error.h"

// Marks a function that kernels call.
#ifdef __CUDACC__
#define GRADFOLD_DEVICE __device__
#else
#define GRADFOLD_DEVICE
#endif

namespace gradfold::stream {

// Work on one track runs in order. Tracks overlap, unless an event holds one back.
enum Track { kUpload, kCompute, kDownload };
inline constexpr int kTracks = 3;
inline constexpr int kEvents = 6;

struct LaunchShape {
  std::size_t groups = 1;
  std::size_t local_bytes = 0;  // shared by a work-group; at most Limits::local_bytes
  // 0 for Limits::lanes. It may be more than that only up to the kernel's `kMostLanes`.
  std::size_t lanes = 0;
  std::uintptr_t stream = 0;  // if not 0, a CUDA stream to launch on, in place of the compute track
};

struct Limits {
  std::string name;
  std::size_t memory = 0;  // bytes
  std::size_t largest_block = 0;
  std::size_t local_bytes = 0;
  std::size_t lanes = 1;   // items in a work-group
  std::size_t groups = 1;  // enough to fill the device
  std::size_t most_lanes = 1;
};

// One device. A back end also has launch(kernel, shape), which calls kernel(item) for every item of
// every group on the compute track. An item has
//   group(), groups(), lane(), lanes()   where it is
//   local()                              its group's memory, aligned to 8 bytes
//   barrier()                            waits for the rest of its group
//   add(p, x), add_local(p, x)           atomic, on uint32_t (returns the old value) or int64_t
//   lower(p, x)                          atomic minimum, on uint64_t
class Queue {
 public:
  Queue() = default;
  virtual ~Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  const Limits& limits() const { return limits_; }

  virtual std::size_t free_bytes() { return limits_.memory; }
  virtual void* try_allocate(std::size_t bytes) = 0;  // null if there is no room
  virtual void release(void* memory) noexcept = 0;
  // The same for host memory that is locked in place, so that copies of it overlap other work.
  virtual void* try_allocate_pinned(std::size_t bytes) { return std::malloc(bytes); }
  virtual void release_pinned(void* memory) noexcept { std::free(memory); }
  // Locks host memory in place, which makes copies faster. Unpin it only if this returned true.
  virtual bool pin(const void* /*host*/, std::size_t /*bytes*/) { return false; }
  virtual void unpin(const void* /*host*/) noexcept {}

  virtual void copy(Track track, void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(Track track, void* to, std::uint8_t byte, std::size_t bytes) = 0;
  // Returns when the copy is done. It is on no track, and any threads may call it at once.
  virtual void download_now(void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
  }
  // The compute track as a CUDA stream, or 0.
  virtual std::uintptr_t compute_stream() const { return 0; }

  // An event happens when the work before it on the track is done.
  virtual void record(Track track, int event) = 0;
  virtual void hold(Track track, int event) = 0;  // later work on the track waits for it
  virtual void wait(int event) = 0;               // the host does
  virtual void finish() = 0;

 protected:
  Limits limits_;
};

// A block of device memory, or of pinned host memory.
class Memory {
 public:
  enum Place { kDevice, kPinned };

  Memory(Queue& queue, std::size_t bytes, Place place = kDevice) : queue_(queue), place_(place) {
    const std::size_t size = bytes > 0 ? bytes : 1;
    data_ = static_cast<char*>(place == kDevice ? queue.try_allocate(size)
                                                : queue.try_allocate_pinned(size));
    if (data_ != nullptr) return;
    throw Error(
        Error::Kind::kDevice,
        (place == kDevice ? "out of memory on " : "out of host memory that is pinned for ") +
            queue.limits().name + ": " + std::to_string(bytes) +
            " bytes are not free; ask for less device memory");
  }
  ~Memory() { place_ == kDevice ? queue_.release(data_) : queue_.release_pinned(data_); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  char* data() const { return data_; }

 private:
  Queue& queue_;
  Place place_;
  char* data_;
};

}  // namespace gradfold::stream
