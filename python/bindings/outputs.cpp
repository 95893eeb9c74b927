// Memory for results. The system zeroes every page that it hands out, which costs more than most
// reductions do, so the last few large results that Python has dropped are kept for reuse.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <deque>

#include "bindings.h"
#include "core/buffer.h"

namespace gradfold::python {
namespace {

constexpr size_t kSmallestKept = size_t{128} << 10;
constexpr size_t kMostKept = 8;
constexpr size_t kMostKeptBytes = size_t{1} << 30;
constexpr size_t kReclaimableBytes = size_t{32} << 20;

using Block = Buffer<uint8_t>;

// The GIL guards this list, newest first. It is never destroyed, as arrays can outlive statics.
std::deque<Block>& kept_blocks() {
  static auto* blocks = new std::deque<Block>();
  return *blocks;
}

void give_back(void* held) noexcept {
  const std::unique_ptr<Block> block(static_cast<Block*>(held));
  if (block->size() < kSmallestKept || block->size() > kMostKeptBytes) return;
  if (block->size() >= kReclaimableBytes) offer_pages(block->data(), block->size());
  std::deque<Block>& kept = kept_blocks();
  kept.push_front(std::move(*block));
  size_t bytes = 0;
  for (const Block& other : kept) bytes += other.size();
  for (; kept.size() > kMostKept || bytes > kMostKeptBytes; kept.pop_back())
    bytes -= kept.back().size();
}

}  // namespace

Bytes empty_bytes(size_t size) {
  std::deque<Block>& kept = kept_blocks();
  const auto fitting = std::find_if(kept.begin(), kept.end(), [size](const Block& block) {
    return block.size() >= size && block.size() - size <= size / 4;
  });
  Block* block =
      fitting != kept.end() ? new Block(std::move(*fitting)) : new Block(std::max<size_t>(size, 1));
  if (fitting != kept.end()) kept.erase(fitting);
  return {block->data(), {size}, nb::capsule(block, give_back)};
}

}  // namespace gradfold::python
