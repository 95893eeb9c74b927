#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace gradfold {

inline constexpr int kMaxThreads = 1024;

// Cores that this process may keep busy, given its affinity mask and its container's quota.
int usable_cores();

// The tightest CPU quota on this process's control group and its ancestors (cgroup v1 or v2),
// rounded up to whole cores. `root` is prefixed to /proc and /sys.
std::optional<int> quota_cores(const std::string& root = "");

// The size of one core's level 1 data cache.
size_t l1_data_bytes();

}  // namespace gradfold
