#pragma once

#include <cstddef>

namespace gradfold {

// Allocates memory that is aligned to a cache line, on huge pages if it is large. Throws
// std::bad_alloc.
void* allocate_aligned(size_t count, size_t item_bytes);
void free_aligned(void* memory, size_t bytes) noexcept;

// Asks for huge pages under memory not yet touched, which makes scattered reads much faster.
void advise_huge_pages(void* memory, size_t bytes);

// Lets the system take these pages back if it runs short. Their contents may be lost.
void offer_pages(void* memory, size_t bytes);

}  // namespace gradfold
