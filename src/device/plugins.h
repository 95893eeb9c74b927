// Finds and loads the device plug-ins.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gradfold/context.h"

namespace gradfold {

struct DeviceReport {
  std::string name;  // as Context::use_device takes it
  bool usable = false;
  std::string description;  // what it is, or why it cannot be used
  size_t memory = 0;
};

std::vector<DeviceReport> list_devices();

// Null for the CPU.
Device* device_of(const Context& context);

// For work that has no device kernels, where the context has a device: the first refuses it, and
// the second says that the CPU does it. `work` is a plural, such as "networks".
void require_cpu(const Context& context, std::string_view work);
void note_on_cpu(const Context& context, std::string_view work);

}  // namespace gradfold
