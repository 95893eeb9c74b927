// A device for tests, which shows what a real one would hide.
#pragma once

#include <array>
#include <barrier>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "gradfold/stream.h"

namespace gradfold::testing {

// An item on a thread of its own, so that the thread sanitizer sees a barrier that is missing.
struct ThreadItem : stream::CpuItem {
  size_t lane_index;
  size_t lane_count;
  std::barrier<>* gate;

  size_t lane() const { return lane_index; }
  size_t lanes() const { return lane_count; }
  void barrier() const { gate->arrive_and_wait(); }
  template <class T>
  static T add(T* to, T value) {
    return __atomic_fetch_add(to, value, __ATOMIC_RELAXED);
  }
  template <class T>
  static T add_local(T* to, T value) {
    return add(to, value);
  }
};

// Puts work off until the host waits, and then runs the tracks in any order that the events allow.
// It counts what it is asked to do.
class LazyQueue : public stream::CpuQueue {
 public:
  using Track = stream::Track;

  struct Traffic {
    size_t launches = 0;
    size_t waits = 0;
    size_t bytes_up = 0;
    size_t bytes_down = 0;
  };

  explicit LazyQueue(unsigned seed, size_t local_bytes = 48 << 10, size_t lanes = 1)
      : random_(seed) {
    limits_.groups = 3;
    limits_.largest_block = 1 << 30;
    limits_.local_bytes = local_bytes;
    limits_.lanes = limits_.most_lanes = lanes;
  }

  void* try_allocate(size_t bytes) override {
    if (bytes > limits_.largest_block || is_full) return nullptr;
    char* memory = static_cast<char*>(CpuQueue::try_allocate(bytes));
    std::fill_n(memory, bytes, 0x5a);
    blocks_[memory] = bytes;
    return memory;
  }
  void release(void* memory) noexcept override {
    drain();
    blocks_.erase(static_cast<char*>(memory));
    CpuQueue::release(memory);
  }
  void release_pinned(void* memory) noexcept override { release(memory); }
  void copy(Track track, void* to, const void* from, size_t bytes) override {
    (holds(to) ? traffic.bytes_up : traffic.bytes_down) += bytes;
    defer(track, [=, this] { CpuQueue::copy(track, to, from, bytes); });
  }
  void download_now(void* to, const void* from, size_t bytes) override {
    const std::lock_guard lock(downloading_);
    traffic.bytes_down += bytes;
    CpuQueue::download_now(to, from, bytes);
  }
  void fill(Track track, void* to, uint8_t byte, size_t bytes) override {
    defer(track, [=, this] { CpuQueue::fill(track, to, byte, bytes); });
  }
  template <class Kernel>
  void launch(const Kernel& kernel, stream::LaunchShape shape) {
    if (shape.local_bytes > limits_.local_bytes || shape.lanes > limits_.most_lanes)
      throw std::logic_error("a launch asks for more than the device has");
    ++traffic.launches;
    defer(stream::kCompute, [=, this] {
      overlapped |= !tracks_[stream::kUpload].empty() || !tracks_[stream::kDownload].empty();
      limits_.lanes == 1 ? CpuQueue::launch(kernel, shape) : run_on_threads(kernel, shape);
    });
  }
  void record(Track track, int event) override {
    defer(track, [this, event, number = ++recorded_[event]] { happened_[event] = number; });
  }
  void hold(Track track, int event) override {
    tracks_[track].emplace_back(
        [this, event, number = recorded_[event]] { return happened_[event] >= number; });
  }
  void wait(int event) override {
    ++traffic.waits;
    while (happened_[event] < recorded_[event]) advance();
  }
  void finish() override {
    ++traffic.waits;
    drain();
  }

  bool overlapped = false;
  bool is_full = false;  // no allocation then succeeds
  Traffic traffic;

 private:
  bool holds(const void* address) const {
    const auto after = blocks_.upper_bound(static_cast<const char*>(address));
    return after != blocks_.begin() && address < std::prev(after)->first + std::prev(after)->second;
  }
  void defer(Track track, const std::function<void()>& work) {
    tracks_[track].emplace_back([work] { return work(), true; });
  }
  void advance() {
    auto& track = tracks_[random_() % stream::kTracks];
    for (auto steps = random_() % 20; steps > 0 && !track.empty() && track.front()(); --steps)
      track.pop_front();
  }
  void drain() {
    while (!tracks_[0].empty() || !tracks_[1].empty() || !tracks_[2].empty()) advance();
  }
  // The groups run from the last to the first, which no result may depend on.
  void run_on_threads(const std::function<void(const ThreadItem&)>& kernel,
                      stream::LaunchShape shape) const {
    std::vector<uint64_t> local((shape.local_bytes + 7) / 8, ~uint64_t{0});
    std::barrier<> gate(static_cast<ptrdiff_t>(limits_.lanes));
    std::vector<std::thread> threads;
    while (threads.size() < limits_.lanes) {
      threads.emplace_back([&, lane = threads.size()] {
        for (size_t group = shape.groups; group-- > 0; gate.arrive_and_wait())
          kernel({{group, shape.groups, local.data()}, lane, limits_.lanes, &gate});
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  std::mt19937 random_;
  // Each step says whether it is done.
  std::array<std::deque<std::function<bool()>>, stream::kTracks> tracks_;
  std::array<int, stream::kEvents> recorded_{};
  std::array<int, stream::kEvents> happened_{};
  std::map<const char*, size_t> blocks_;
  std::mutex downloading_;
};

}  // namespace gradfold::testing
