#pragma once

#include <span>
#include <vector>

#include "nets/optim/row_index.h"

namespace gradfold {

// Sums deposited gradients by embedding row, each in the order of the samples. The rows in use are
// cut into parts of equal cost, and those into chunks. A chunk's gradients go by in bands that fit
// the cache, and each band is fetched while the one before is added. No cut changes a sum.
class GradientGather {
 public:
  static constexpr size_t kMostChunkRows = 1024;
  static constexpr size_t kChunkFloats = 49152;
  static constexpr size_t kRowCost = 16;  // the cost of a row's update, in entries

  explicit GradientGather(const RowIndex& index) : index_(index) {}

  // Cuts up the index as it now is, for strips of gradient at most `width` values wide, which take
  // the room of `stored_width` floats.
  void plan(const Context& context, size_t parts, size_t width, size_t stored_width);

  Range chunks_of(size_t part) const { return {first_chunks_[part], first_chunks_[part + 1]}; }
  // Returns the chunk's places in RowIndex::rows().
  Range rows_of(size_t chunk) const { return chunks_[chunk].rows; }

  // Sums the gradients of chunk `index` into `sums`, which is (its rows, strip.width).
  void sum(size_t index, kernels::Summands strip, float* sums) const;

 private:
  struct Chunk {
    Range rows;
    std::span<const uint32_t> sources = {};  // ascending; empty if they are not worth listing
    size_t bands = 1;
    bool ends_part = false;

    std::span<const uint32_t> band(size_t index) const;
  };

  size_t entries_of(const Chunk& chunk) const;
  size_t part_start(size_t part, size_t parts) const;
  void list_sources(Chunk& chunk, Buffer<uint8_t>& marks);

  const RowIndex& index_;
  std::vector<Chunk> chunks_;
  std::vector<size_t> first_chunks_;    // by part
  Buffer<uint32_t> sources_;            // a chunk's lie where its entries do in the index
  std::vector<Buffer<uint8_t>> marks_;  // by thread, then by source; all zero between chunks
};

}  // namespace gradfold
