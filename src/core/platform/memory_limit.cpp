#include "core/platform/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace gradfold {

size_t memory_limit() {
  auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  // These are cgroup v2 and v1. The first spells no limit as "max", which fails to parse.
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (size_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace gradfold
