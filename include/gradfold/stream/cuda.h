// The CUDA back end.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "gradfold/stream/queue.h"

namespace gradfold::stream {

struct CudaItem {
  using Word = unsigned long long;

  __device__ static std::size_t group() { return blockIdx.x; }
  __device__ static std::size_t groups() { return gridDim.x; }
  __device__ static std::size_t lane() { return threadIdx.x; }
  __device__ static std::size_t lanes() { return blockDim.x; }
  __device__ static void* local() {
    extern __shared__ Word memory[];
    return memory;
  }
  __device__ static void barrier() { __syncthreads(); }
  __device__ static std::uint32_t add(std::uint32_t* to, std::uint32_t x) {
    return atomicAdd(to, x);
  }
  __device__ static void add(std::int64_t* to, std::int64_t x) {
    atomicAdd(reinterpret_cast<Word*>(to), static_cast<Word>(x));
  }
  __device__ static std::uint32_t add_local(std::uint32_t* to, std::uint32_t x) {
    return add(to, x);
  }
  // Shared memory adds 32 bits natively but loops for 64, so the halves go apart, with a carry.
  __device__ static void add_local(std::int64_t* to, std::int64_t x) {
    auto* halves = reinterpret_cast<std::uint32_t*>(to);
    const auto low = static_cast<std::uint32_t>(x);
    const std::uint32_t carry = atomicAdd(halves, low) + low < low ? 1 : 0;
    const std::uint32_t high = static_cast<std::uint32_t>(x >> 32) + carry;
    if (high != 0) atomicAdd(halves + 1, high);
  }
  __device__ static void lower(std::uint64_t* to, std::uint64_t x) {
    atomicMin(reinterpret_cast<Word*>(to), static_cast<Word>(x));
  }
};

inline constexpr unsigned kCudaLanes = 256;

template <class Kernel>
constexpr unsigned most_lanes_of() {
  if constexpr (requires { Kernel::kMostLanes; }) {
    return Kernel::kMostLanes;
  } else {
    return kCudaLanes;
  }
}

template <class Kernel, unsigned kMostLanes>
__global__ void __launch_bounds__(kMostLanes, 1) run_kernel(const __grid_constant__ Kernel kernel) {
  kernel(CudaItem{});
}

// It shows whether this program has code for a card.
struct EmptyKernel {
  __device__ void operator()(CudaItem /*item*/) const {}
};

class CudaQueue : public Queue {
 public:
  static int count() {
    int found = 0;
    const cudaError_t status = cudaGetDeviceCount(&found);
    if (succeeded(status)) return found;
    if (status != cudaErrorInsufficientDriver) check(status);
    throw Error(Error::Kind::kDevice, "there is no NVIDIA driver for CUDA " +
                                          std::to_string(CUDART_VERSION / 1000) +
                                          " or later; install one");
  }

  explicit CudaQueue(int index = 0) : index_(index) {
    select();
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, index));
    require_code_for(device);
    const std::size_t available = CudaQueue::free_bytes();
    limits_ = {device.name,
               available,
               available,
               device.sharedMemPerBlockOptin,
               kCudaLanes,
               static_cast<std::size_t>(device.multiProcessorCount) * 8,
               static_cast<std::size_t>(device.maxThreadsPerBlock)};
    for (cudaStream_t& track : tracks_)
      check(cudaStreamCreateWithFlags(&track, cudaStreamNonBlocking));
    for (cudaEvent_t& event : events_)
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  }

  ~CudaQueue() override {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    for (cudaStream_t track : tracks_) cudaStreamDestroy(track);
  }

  std::size_t free_bytes() override {
    select();
    std::size_t available = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&available, &total));
    return available;
  }
  void* try_allocate(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    return had_room(cudaMalloc(&memory, bytes)) ? memory : nullptr;
  }
  void release(void* memory) noexcept override {
    for (cudaStream_t track : tracks_) cudaStreamSynchronize(track);
    cudaFree(memory);
  }
  void* try_allocate_pinned(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    return had_room(cudaMallocHost(&memory, bytes)) ? memory : nullptr;
  }
  void release_pinned(void* memory) noexcept override {
    for (cudaStream_t track : tracks_) cudaStreamSynchronize(track);
    cudaFreeHost(memory);
  }
  bool pin(const void* host, std::size_t bytes) override {
    select();
    return succeeded(cudaHostRegister(const_cast<void*>(host), bytes, cudaHostRegisterDefault));
  }
  void unpin(const void* host) noexcept override {
    for (cudaStream_t track : tracks_) cudaStreamSynchronize(track);
    cudaHostUnregister(const_cast<void*>(host));
  }
  void copy(Track track, void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, tracks_[track]));
  }
  void fill(Track track, void* to, std::uint8_t byte, std::size_t bytes) override {
    select();
    check(cudaMemsetAsync(to, byte, bytes, tracks_[track]));
  }
  void download_now(void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }
  std::uintptr_t compute_stream() const override {
    return reinterpret_cast<std::uintptr_t>(tracks_[kCompute]);
  }
  void record(Track track, int event) override {
    check(cudaEventRecord(events_[event], tracks_[track]));
  }
  void hold(Track track, int event) override {
    check(cudaStreamWaitEvent(tracks_[track], events_[event]));
  }
  void wait(int event) override { check(cudaEventSynchronize(events_[event])); }
  void finish() override {
    for (cudaStream_t track : tracks_) check(cudaStreamSynchronize(track));
  }

  template <class Kernel>
  void launch(const Kernel& kernel, LaunchShape shape) {
    select();
    constexpr unsigned kMostLanes = most_lanes_of<Kernel>();
    constexpr std::size_t kUnaskedLocalBytes = 48 << 10;
    if (shape.local_bytes > kUnaskedLocalBytes) {
      check(cudaFuncSetAttribute(run_kernel<Kernel, kMostLanes>,
                                 cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(limits_.local_bytes)));
    }
    const auto lanes = shape.lanes > 0 ? static_cast<unsigned>(shape.lanes) : kCudaLanes;
    const auto stream =
        shape.stream != 0 ? reinterpret_cast<cudaStream_t>(shape.stream) : tracks_[kCompute];
    run_kernel<Kernel, kMostLanes>
        <<<static_cast<unsigned>(shape.groups), lanes, shape.local_bytes, stream>>>(kernel);
    check(cudaGetLastError());
  }

 private:
  static void require_code_for(const cudaDeviceProp& device) {
    cudaFuncAttributes attributes{};
    const cudaError_t status =
        cudaFuncGetAttributes(&attributes, run_kernel<EmptyKernel, kCudaLanes>);
    if (succeeded(status)) return;
    const auto spelled = [](int code) {
      return std::to_string(code / 100) + "." + std::to_string(code / 10 % 10);
    };
    std::string built;
    for (const int code : {__CUDA_ARCH_LIST__})
      built += (built.empty() ? "" : ", ") + spelled(code);
    throw Error(Error::Kind::kDevice, std::string(device.name) + " has compute capability " +
                                          spelled(100 * device.major + 10 * device.minor) +
                                          ", and this build is for " + built + " (" +
                                          cudaGetErrorString(status) + ")");
  }
  static bool had_room(cudaError_t status) {
    if (status != cudaErrorMemoryAllocation) check(status);
    return succeeded(status);
  }
  // Also clears the error, which the next launch would otherwise report.
  static bool succeeded(cudaError_t status) {
    if (status != cudaSuccess) cudaGetLastError();
    return status == cudaSuccess;
  }
  static void check(cudaError_t status) {
    if (!succeeded(status))
      throw Error(Error::Kind::kDevice, std::string("CUDA failed: ") + cudaGetErrorString(status));
  }
  void select() const { check(cudaSetDevice(index_)); }  // the choice is per host thread

  int index_;
  std::array<cudaStream_t, kTracks> tracks_{};
  std::array<cudaEvent_t, kEvents> events_{};
};

}  // namespace gradfold::stream
