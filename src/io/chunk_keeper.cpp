#include "io/chunk_keeper.h"

#include "core/platform/spool.h"
#include "gradfold/error.h"

namespace gradfold {
namespace {

constexpr size_t kUsualLimit = size_t{256} << 20;
constexpr size_t kJobBytesPerByte = 16;
constexpr size_t kSourceBytesPerByte = 8;

}  // namespace

ChunkKeeper::ChunkKeeper(size_t memory, size_t source_bytes)
    : limit_(memory > 0 ? memory / kJobBytesPerByte : kUsualLimit), must_spill_(memory > 0) {
  if (source_bytes / kSourceBytesPerByte > limit_) limit_ = 0;
}

Chunk ChunkKeeper::keep(std::span<const double> values) {
  Chunk chunk = narrow_chunk(values);
  const std::span bytes(static_cast<const char*>(chunk.data), chunk.rows * chunk.stride);
  if (held_.fetch_add(bytes.size()) + bytes.size() <= limit_) return chunk;
  try {
    {
      const std::lock_guard lock(mutex_);
      if (!spool_) spool_ = std::make_shared<Spool>();
    }
    chunk.spool_offset = spool_->append(bytes);
  } catch (const Error&) {
    if (must_spill_) throw;
    return chunk;
  }
  chunk.spool = spool_.get();
  chunk.owner = spool_;
  chunk.data = nullptr;
  return chunk;
}

}  // namespace gradfold
