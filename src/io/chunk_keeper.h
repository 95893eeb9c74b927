#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "table/column.h"

namespace gradfold {

// Keeps a reader's chunks in memory up to a limit, and the rest on disk. Bins need a sample of all
// rows, so values wait here until they are binned.
class ChunkKeeper {
 public:
  // `memory` is the limit in bytes for the whole job. For 0 a default applies, and is exceeded if
  // the disk is full. If `source_bytes` is far above the limit, every chunk goes to disk.
  explicit ChunkKeeper(size_t memory, size_t source_bytes = 0);

  // Copies the values into a chunk. Any thread may call this.
  Chunk keep(std::span<const double> values);

 private:
  size_t limit_;
  bool must_spill_;
  std::atomic<size_t> held_ = 0;
  std::mutex mutex_;
  std::shared_ptr<Spool> spool_;
};

}  // namespace gradfold
