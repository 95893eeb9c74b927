#include "core/platform/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "core/parallel.h"

namespace gradfold {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// A mapped block goes back to the system when freed, and its huge pages affect no other block. The
// address sanitizer can only guard what comes from malloc.
bool is_mapped([[maybe_unused]] size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  return false;
#else
  return bytes >= kHugePage;
#endif
}

size_t mapped_bytes(size_t bytes) { return round_up(bytes, size_t{64} * 1024); }

void* map_on_huge_page(size_t bytes) {
  void* mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t head = round_up(address, kHugePage) - address;
  char* start = static_cast<char*>(mapping) + head;
  if (head > 0) munmap(mapping, head);
  munmap(start + bytes, kHugePage - head);
  advise_huge_pages(start, bytes);
  return start;
}

}  // namespace

void advise_huge_pages(void* memory, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const size_t head = round_up(address, kHugePage) - address;
  if (head + kHugePage <= bytes)
    madvise(static_cast<char*>(memory) + head, (bytes - head) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
}

void offer_pages(void* memory, size_t bytes) { madvise(memory, bytes, MADV_FREE); }

void* allocate_aligned(size_t count, size_t item_bytes) {
  if (count > PTRDIFF_MAX / item_bytes) throw std::bad_alloc();
  const size_t bytes = count * item_bytes;
  if (is_mapped(bytes)) return map_on_huge_page(mapped_bytes(bytes));
  void* memory = std::aligned_alloc(kCacheLine, round_up(bytes, kCacheLine));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void free_aligned(void* memory, size_t bytes) noexcept {
  if (is_mapped(bytes)) {
    munmap(memory, mapped_bytes(bytes));
  } else {
    std::free(memory);
  }
}

}  // namespace gradfold
