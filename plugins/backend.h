// Compiles every device kernel for one back end of gradfold/stream.h.
#pragma once

#include "gradfold/stream.h"
#include "loss/device_kernels.h"
#include "ops/device_kernels.h"
#include "trees/device/search_kernels.h"
#include "trees/forest/shapley_kernel.h"

namespace gradfold {

template <class Queue>
class Backend : public Device {
 public:
  template <class... Arguments>
  explicit Backend(Arguments... arguments) : Device(std::make_unique<Queue>(arguments...)) {}

  Queue& own_queue() { return static_cast<Queue&>(queue()); }

 private:
  void launch_named(std::string_view kernel_name, const void* kernel, size_t bytes,
                    stream::LaunchShape shape) override {
    using namespace on_device;
    if (!launch_among<GatherKernel, BinKernel, VarietyKernel, GradientKernel, MagnitudeKernel,
                      QuantiseKernel, PartitionKernel, ClearKernel, HistogramKernel, SearchKernel,
                      PickKernel, AddTreeKernel, WalkKernel, ShapleyKernel, ReduceKernel<float>,
                      ReduceKernel<double>, SpreadKernel<float>, SpreadKernel<double>,
                      WeightKernel<float>, WeightKernel<double>>(kernel_name, kernel, bytes,
                                                                 shape)) {
      throw Error(Error::Kind::kDevice, "the device plug-in is from other sources; build it again");
    }
  }

  template <class... Kernels>
  bool launch_among(std::string_view wanted, const void* kernel, size_t bytes,
                    stream::LaunchShape shape) {
    return ((wanted == Kernels::kName && bytes == sizeof(Kernels) &&
             (own_queue().launch(*static_cast<const Kernels*>(kernel), shape), true)) ||
            ...);
  }
};

}  // namespace gradfold
