#include "core/cpu_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

namespace gradfold {
namespace {

// Unlimited is spelled "max" in v2, which fails to parse, and -1 in v1.
std::optional<int> quota_in(const std::string& folder, bool v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMaxThreads));
}

int affinity_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> quota_cores(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path", and v2 lists no controllers.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool v2 = controllers.empty();
    if (!v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      if (const auto cores = quota_in(mount + path, v2)) {
        tightest = std::min(*cores, tightest.value_or(*cores));
      }
      if (path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

int usable_cores() { return std::clamp(affinity_cores(), 1, quota_cores().value_or(kMaxThreads)); }

size_t l1_data_bytes() {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  const auto bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  if (bytes > 0) return static_cast<size_t>(bytes);
#endif
  return size_t{32} * 1024;
}

}  // namespace gradfold
