#pragma once

#include <xxhash.h>

#include <cstdint>
#include <span>

namespace gradfold {

// A hash of the bytes of some arrays or strings, in turn. Checkpoints store it, so it must not
// change.
struct Hash {
  Hash& add(const auto& values) {
    value = XXH3_64bits_withSeed(values.data(), std::span(values).size_bytes(), value);
    return *this;
  }

  uint64_t value = 0;
};

}  // namespace gradfold
