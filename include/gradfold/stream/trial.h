// Tries a device's arithmetic against the host's. Not part of the public interface.
#pragma once

#include <cmath>
#include <vector>

#include "gradfold/stream/queue.h"

namespace gradfold::stream::detail {

// The operations for which a runtime calls its own library of vector functions.
struct Answers {
  std::uint32_t remainder;
  float logarithm;
  double quotient;
  double power;

  static Answers of(std::uint32_t number) {
    return {1000 % number, std::log(static_cast<float>(number + 1)), 1000.0 / number,
            std::exp(1e-3 * number)};
  }

  // The bound leaves room for a program that is compiled with fast, inexact maths.
  bool is_near(const Answers& right) const {
    const auto near = [](double found, double wanted) {
      return std::abs(found - wanted) <= 1e-3 * wanted;
    };
    return remainder == right.remainder && near(logarithm, right.logarithm) &&
           near(quotient, right.quotient) && near(power, right.power);
  }
};

struct TrialKernel {
  Answers* found;  // one for each item

  template <class Item>
  void operator()(const Item& item) const {
    const std::size_t index = item.group() * item.lanes() + item.lane();
    found[index] = Answers::of(static_cast<std::uint32_t>(index + 1));
  }
};

// On a processor that is newer than itself, Intel's CPU runtime runs kernels and reports success,
// but gets most lanes of a division, a logarithm or a power wrong. This throws on such a device.
template <class Backend>
void require_right_answers(Backend& queue) {
  constexpr std::size_t kGroups = 2;
  std::vector<Answers> found(kGroups * queue.limits().lanes);
  const std::size_t bytes = found.size() * sizeof(Answers);
  const Memory memory(queue, bytes);
  queue.launch(TrialKernel{reinterpret_cast<Answers*>(memory.data())}, {kGroups});
  queue.copy(kCompute, found.data(), memory.data(), bytes);
  queue.finish();
  for (std::uint32_t index = 0; index < found.size(); ++index) {
    if (found[index].is_near(Answers::of(index + 1))) continue;
    throw Error(Error::Kind::kDevice,
                "the runtime for " + queue.limits().name +
                    " gets a test kernel's arithmetic wrong; install a newer runtime, or for "
                    "Intel's CPU runtime set CL_CONFIG_CPU_TARGET_ARCH=corei7");
  }
}

}  // namespace gradfold::stream::detail
