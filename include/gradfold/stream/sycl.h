// The SYCL 2020 back end.
#pragma once

#include <algorithm>
#include <array>
#include <sycl/sycl.hpp>
#include <vector>

#include "gradfold/stream/queue.h"
#include "gradfold/stream/trial.h"

namespace gradfold::stream {

struct SyclItem {
  sycl::nd_item<1> item;
  void* memory;

  template <class T, bool kLocal>
  using Atomic =
      sycl::atomic_ref<T, sycl::memory_order::relaxed,
                       kLocal ? sycl::memory_scope::work_group : sycl::memory_scope::device,
                       kLocal ? sycl::access::address_space::local_space
                              : sycl::access::address_space::global_space>;

  std::size_t group() const { return item.get_group(0); }
  std::size_t groups() const { return item.get_group_range(0); }
  std::size_t lane() const { return item.get_local_id(0); }
  std::size_t lanes() const { return item.get_local_range(0); }
  void* local() const { return memory; }
  void barrier() const { sycl::group_barrier(item.get_group()); }
  template <class T>
  static T add(T* to, T value) {
    return Atomic<T, false>(*to).fetch_add(value);
  }
  template <class T>
  static T add_local(T* to, T value) {
    return Atomic<T, true>(*to).fetch_add(value);
  }
  static void lower(std::uint64_t* to, std::uint64_t value) {
    Atomic<std::uint64_t, false>(*to).fetch_min(value);
  }
};

class SyclQueue : public Queue {
 public:
  // Those with double precision, 64-bit atomics and device memory; GPUs first.
  static std::vector<sycl::device> devices() {
    std::vector<sycl::device> found = checked([] { return sycl::device::get_devices(); });
    std::erase_if(found, [](const sycl::device& device) {
      return !device.has(sycl::aspect::fp64) || !device.has(sycl::aspect::atomic64) ||
             !device.has(sycl::aspect::usm_device_allocations);
    });
    std::stable_partition(found.begin(), found.end(), [](auto& device) { return device.is_gpu(); });
    return found;
  }

  static int count() { return static_cast<int>(devices().size()); }

  explicit SyclQueue(int index = 0) : queue_(checked([&] { return open(index); })) {
    namespace info = sycl::info::device;
    const sycl::device device = queue_.get_device();
    const std::size_t most_lanes = std::min<std::size_t>(
        device.get_info<info::max_work_group_size>(), device.is_gpu() ? 256 : 32);
    limits_ = {device.get_info<info::name>(),
               device.get_info<info::global_mem_size>(),
               device.get_info<info::max_mem_alloc_size>(),
               device.get_info<info::local_mem_size>() - 8,
               most_lanes,
               std::size_t{device.get_info<info::max_compute_units>()} * 8,
               most_lanes};
    detail::require_right_answers(*this);
  }

  void* try_allocate(std::size_t bytes) override {
    if (bytes > limits_.largest_block) return nullptr;
    return checked([&] { return sycl::malloc_device(bytes, queue_); });
  }
  void release(void* memory) noexcept override {
    queue_.wait();
    sycl::free(memory, queue_);
  }
  void* try_allocate_pinned(std::size_t bytes) override {
    return checked([&] { return sycl::malloc_host(bytes, queue_); });
  }
  void release_pinned(void* memory) noexcept override { release(memory); }
  void download_now(void* to, const void* from, std::size_t bytes) override {
    checked([&] { queue_.memcpy(to, from, bytes).wait_and_throw(); });
  }
  void copy(Track track, void* to, const void* from, std::size_t bytes) override {
    submit(track, [&](sycl::handler& handler) { handler.memcpy(to, from, bytes); });
  }
  void fill(Track track, void* to, std::uint8_t byte, std::size_t bytes) override {
    submit(track, [&](sycl::handler& handler) { handler.memset(to, byte, bytes); });
  }
  void record(Track track, int event) override { events_[event] = tracks_[track]; }
  void hold(Track track, int event) override {
    std::vector<sycl::event>& awaited = tracks_[track];
    std::erase_if(awaited, is_done);
    awaited.insert(awaited.end(), events_[event].begin(), events_[event].end());
  }
  void wait(int event) override {
    checked([&] { sycl::event::wait_and_throw(events_[event]); });
  }
  void finish() override {
    checked([&] { queue_.wait_and_throw(); });
    tracks_ = {};
  }

  template <class Kernel>
  void launch(const Kernel& kernel, LaunchShape shape) {
    submit(kCompute, [&](sycl::handler& handler) {
      const sycl::local_accessor<std::uint64_t> local((shape.local_bytes + 7) / 8 | 1, handler);
      const std::size_t lanes = shape.lanes > 0 ? shape.lanes : limits_.lanes;
      handler.parallel_for(sycl::nd_range<1>(shape.groups * lanes, lanes),
                           [=](sycl::nd_item<1> item) {
                             kernel(SyclItem{item, &local[0]});
                           });
    });
  }

 private:
  template <class Action>
  static auto checked(const Action& action) -> decltype(action()) {
    try {
      return action();
    } catch (const sycl::exception& error) {
      std::string message = std::string("SYCL failed: ") + error.what();
      std::replace(message.begin(), message.end(), '\n', ' ');
      throw Error(Error::Kind::kDevice, message);
    }
  }

  static bool is_done(const sycl::event& event) {
    return event.get_info<sycl::info::event::command_execution_status>() ==
           sycl::info::event_command_status::complete;
  }

  static sycl::queue open(int index) {
    if (index < 0 || index >= count())
      throw Error(Error::Kind::kDevice,
                  "SYCL has no such device with double precision and 64-bit atomics");
    return sycl::queue(devices()[index], [](const sycl::exception_list& errors) {
      for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
    });
  }

  template <class Command>
  void submit(Track track, const Command& command) {
    tracks_[track] = {checked([&] {
      return queue_.submit([&](sycl::handler& handler) {
        handler.depends_on(tracks_[track]);
        command(handler);
      });
    })};
  }

  // One queue, ordered by events alone. Intel's CPU runtime can miss an event that passes between
  // queues that are in order.
  sycl::queue queue_;
  std::array<std::vector<sycl::event>, kTracks> tracks_;  // what each one's next command waits for
  std::array<std::vector<sycl::event>, kEvents> events_;
};

}  // namespace gradfold::stream
