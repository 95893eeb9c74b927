// Compiles every device kernel for one back end of gradfold/stream.h.
#pragma once

#include "gradfold/stream.h"
#include "loss/device_kernels.h"
#include "ops/device_kernels.h"
#include "trees/device/device_kernels.h"
#include "trees/forest/walk_kernel.h"

namespace gradfold {

template <class Queue>
class Backend : public Device {
 public:
  template <class... Arguments>
  explicit Backend(Arguments... arguments) : queue_(arguments...) {}

  Queue& queue() override { return queue_; }

  void launch(std::string_view name, const void* kernel, size_t bytes,
              stream::LaunchShape shape) override {
    using namespace on_device;
    if (!launch_among<GradientKernel, MagnitudeKernel, RouteKernel, ListKernel, HistogramKernel,
                      SearchKernel, PickKernel, AddTreeKernel, WalkKernel, ReduceKernel<float>,
                      ReduceKernel<double>, SpreadKernel<float>, SpreadKernel<double>,
                      WeightKernel<float>, WeightKernel<double>>(name, kernel, bytes, shape)) {
      throw Error(Error::Kind::kDevice, "the device plug-in is from other sources; build it again");
    }
  }

 private:
  template <class... Kernels>
  bool launch_among(std::string_view name, const void* kernel, size_t bytes,
                    stream::LaunchShape shape) {
    return ((name == Kernels::kName && bytes == sizeof(Kernels) &&
             (queue_.launch(*static_cast<const Kernels*>(kernel), shape), true)) ||
            ...);
  }

  Queue queue_;
};

}  // namespace gradfold
