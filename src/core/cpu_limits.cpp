#include "core/cpu_limits.h"

#include <sched.h>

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

CacheSizes read_cache_sizes(const std::string& root) {
  CacheSizes sizes;
  for (int index = 0; index < 4; ++index) {
    const std::string folder =
        root + "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int level = 0;
    std::string type;
    size_t kibibytes = 0;
    std::ifstream(folder + "/level") >> level;
    std::ifstream(folder + "/type") >> type;
    std::ifstream(folder + "/size") >> kibibytes;
    if (kibibytes == 0 || type == "Instruction") continue;
    // A larger level 2 is shared by several cores.
    if (level == 1) sizes.l1 = std::clamp<size_t>(kibibytes, 16, 128) << 10;
    if (level == 2) sizes.l2 = std::clamp<size_t>(kibibytes, 256, 2048) << 10;
  }
  return sizes;
}

const CacheSizes& cache_sizes() {
  static const CacheSizes kSizes = read_cache_sizes();
  return kSizes;
}

}  // namespace gradfold
