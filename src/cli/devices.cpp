#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "device/plugins.h"

namespace gradfold::cli {

void devices_command(Context& /*context*/, const Request& request) {
  Json listed;
  for (const DeviceReport& device : list_devices()) {
    listed.push_back({{"name", device.name},
                      {"usable", device.usable},
                      {device.usable ? "description" : "reason", device.description}});
    if (device.memory > 0) listed.back()["memory"] = device.memory;
    if (request.json) continue;
    print(fmt::format("{:<8}{}{}{}\n", device.name,
                      device.usable ? "" : "not usable: ", device.description,
                      device.memory > 0 ? fmt::format(", {} MiB", device.memory >> 20) : ""));
  }
  if (request.json) print_json({{"devices", listed}});
}

}  // namespace gradfold::cli
