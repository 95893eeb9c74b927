#include "core/platform/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <numeric>
#include <thread>

#include "core/platform/process.h"
#include "core/text.h"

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

// The variable lists a count for each level of nesting, the outermost first. As in OpenMP's
// runtimes, anything but a positive number sets no limit.
int openmp_limit(const char* variable) {
  const std::string_view list = environment_variable(variable).value_or("");
  const int64_t count = parse_integer(trim(list.substr(0, list.find(',')))).value_or(0);
  return count > 0 && count < kMaxThreads ? static_cast<int>(count) : kMaxThreads;
}

}  // namespace

CoreSet allowed_cores() {
  CoreSet cores;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    return cores;
  }
  cores.resize(std::max(std::thread::hardware_concurrency(), 1U));
  std::iota(cores.begin(), cores.end(), 0);
  return cores;
}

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

int usable_cores() {
  return std::min({static_cast<int>(allowed_cores().size()), quota_cores().value_or(kMaxThreads),
                   openmp_limit("OMP_NUM_THREADS"), openmp_limit("OMP_THREAD_LIMIT")});
}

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
