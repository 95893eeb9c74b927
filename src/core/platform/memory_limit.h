#pragma once

#include <cstddef>

namespace gradfold {

// The bytes of memory in the machine, or its container's limit if that is lower.
size_t memory_limit();

}  // namespace gradfold
