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
  // `memory` is what the whole job should stay within. For 0 there is a usual limit, which gives
  // way if the disk is full. Of a source that is known to be far larger, nothing stays in memory.
  explicit ChunkKeeper(size_t memory, size_t source_bytes = 0);

  // A copy of the values. Any thread may call it.
  Chunk keep(std::span<const double> values);

 private:
  size_t limit_;
  bool must_spill_;
  std::atomic<size_t> held_ = 0;
  std::mutex mutex_;
  std::shared_ptr<Spool> spool_;
};

}  // namespace gradfold
