#include "device/plugins.h"

#include <array>

#include "core/fail.h"
#include "core/internals.h"
#include "core/parallel.h"
#include "core/platform/cpu_limits.h"
#include "core/platform/plugin_file.h"
#include "core/text.h"
#include "device/device.h"

namespace gradfold {
namespace {

constexpr std::array<std::string_view, 2> kBackEnds{"cuda", "sycl"};

[[noreturn]] void fail_device(const std::string& why) { throw Error(Error::Kind::kDevice, why); }

const Plugin& load_plugin(std::string_view back_end) {
  return *static_cast<const Plugin*>(load_plugin_file(back_end));
}

std::unique_ptr<Device> open_device(std::string_view back_end, int64_t index) {
  const Plugin& plugin = load_plugin(back_end);
  const int count = plugin.count();
  if (index >= count) {
    fail_device(fmt::format("its runtime finds {} with double precision; check the driver",
                            count_of(count, "device")));
  }
  std::unique_ptr<Device> device(plugin.open(static_cast<int>(index)));
  device->name = fmt::format("{}:{}", back_end, index);
  return device;
}

}  // namespace

void Context::use_device(const std::string& name, size_t memory) {
  if (name == "cpu") {
    if (memory > 0) fail_usage("device_memory needs a device other than the CPU");
    return device_.reset();
  }
  const size_t colon = name.find(':');
  const std::string back_end = name.substr(0, colon);
  const int64_t index =
      colon != std::string::npos ? parse_integer(name.substr(colon + 1)).value_or(-1) : 0;
  if (index < 0 || std::find(kBackEnds.begin(), kBackEnds.end(), back_end) == kBackEnds.end()) {
    fail_usage("device must be cpu, sycl or cuda, with an optional number as in cuda:1; got {}",
               quote(name));
  }
  try {
    device_ = open_device(back_end, index);
  } catch (const Error& error) {
    fail_device(fmt::format("cannot use the device {}: {}", name, error.what()));
  }
  device_->memory_cap = memory;
}

std::vector<DeviceReport> list_devices() {
  std::vector<DeviceReport> reports{{"cpu", true, count_of(usable_cores(), "thread")}};
  for (const std::string_view back_end : kBackEnds) {
    std::string name(back_end);
    int count = 1;  // until the runtime says; opening the first explains why there is none
    for (int index = 0; index < count; ++index) {
      try {
        count = load_plugin(back_end).count();
        if (count > 0) name = fmt::format("{}:{}", back_end, index);
        const std::unique_ptr<Device> device = open_device(back_end, index);
        const stream::Limits& limits = device->queue().limits();
        reports.push_back({name, true, std::string(trim(limits.name)), limits.memory});
      } catch (const Error& error) {
        reports.push_back({name, false, error.what()});
      }
    }
  }
  return reports;
}

Device* device_of(const Context& context) { return Internals::device(context).get(); }

void require_cpu(const Context& context, std::string_view work) {
  if (device_of(context) != nullptr)
    fail_usage("{} run on the CPU only; leave out the device", work);
}

void note_on_cpu(const Context& context, std::string_view work) {
  if (const Device* device = device_of(context))
    note(context,
         fmt::format("{} run on the CPU and not on {}, with the same result", work, device->name));
}

}  // namespace gradfold
