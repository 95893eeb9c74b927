#pragma once

#include <cstddef>

namespace gradfold::kernels {

inline constexpr size_t kPrefetchBytes = 512;

// Prefetches the start of a row. The processor fetches the rest of a long row by itself.
template <class T>
[[gnu::always_inline]] inline void prefetch_row(const T* row, size_t width) {
  const size_t bytes = width * sizeof(T) < kPrefetchBytes ? width * sizeof(T) : kPrefetchBytes;
  for (size_t at = 0; at < bytes; at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(row) + at);
}

}  // namespace gradfold::kernels
