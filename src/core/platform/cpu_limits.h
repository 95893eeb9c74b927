#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace gradfold {

inline constexpr int kMaxThreads = 1024;

// Cores that this process may keep busy, given its affinity mask, its container's quota, and
// OMP_NUM_THREADS and OMP_THREAD_LIMIT, by which joblib and job scripts share out a machine.
int usable_cores();

// The numbers of the cores in a process's affinity mask.
using CoreSet = std::vector<int>;
CoreSet allowed_cores();

// The tightest CPU quota on this process's control group and its ancestors (cgroup v1 or v2),
// rounded up to whole cores. `root` is prefixed to /proc and /sys.
std::optional<int> quota_cores(const std::string& root = "");

// One core's data caches, in bytes. Tiles are sized by them, but only where that changes no result.
struct CacheSizes {
  size_t l1 = size_t{32} << 10;
  size_t l2 = size_t{512} << 10;
};
const CacheSizes& cache_sizes();

// Reads the sizes from `root`/sys. A size that Linux does not list keeps its default.
CacheSizes read_cache_sizes(const std::string& root = "");

}  // namespace gradfold
