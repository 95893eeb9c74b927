#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chess/files.h"
#include "chess/sample.h"
#include "core/buffer.h"

namespace gradfold::chess {

// Which positions a stream gives.
struct Selection {
  Filter filter;
  bool needs_scores = true;
  bool needs_results = true;
  // By the files' set: how many times a pass takes each position, on average. Empty if all are 1.
  std::vector<double> weights = {};
};

// Gives every selected position of some files, in random order and in fixed memory. The files'
// pieces are shuffled and dealt to a fixed number of lanes. Each lane fills its part of a buffer,
// which is then drawn from at random. So the order does not depend on the thread count.
class SampleStream {
 public:
  // The files must outlive it.
  SampleStream(const Context& context, std::span<const PositionFile> files, Selection selection,
               size_t buffer_samples, uint64_t seed);

  // Each pass has its own order.
  void start_pass(uint64_t pass);
  // Returns how many samples it wrote, which is fewer than out.size() only where the pass ends.
  size_t take(std::span<Sample> out);

  // The fraction of this pass that has been taken, judged by bytes.
  double fraction_done() const;
  struct Counts {
    size_t kept = 0;
    size_t filtered = 0;
    size_t unscored = 0;
    size_t unfinished = 0;  // with no result
  };
  // Counts the positions read so far in this pass.
  Counts counts() const { return counts_; }

 private:
  struct Piece {
    size_t file;
    Range bytes;
    double chance;  // of each position, where a weight is not whole
  };
  struct alignas(64) Lane {
    size_t next_piece = 0;
    std::unique_ptr<PieceReader> reader;
    size_t reader_start = 0;
    size_t records_read = 0;  // by the reader
    size_t bytes_done = 0;    // of finished pieces
    Counts counts = {};       // of the last filling
  };

  void fill(Lane& lane, std::span<Sample> part) const;
  void refill();

  const Context& context_;
  Selection selection_;
  uint64_t seed_;
  std::span<const PositionFile> files_;
  std::vector<Piece> listed_;
  std::vector<Piece> pieces_;  // in this pass's order
  uint64_t pass_ = 0;
  size_t total_bytes_ = 0;
  std::vector<Lane> lanes_;
  Buffer<Sample> buffer_;
  Buffer<uint32_t> order_;
  size_t taken_ = 0;  // of order_
  Range bytes_held_;  // how much of the pass was read before this filling, and with it
  uint64_t fillings_ = 0;
  Counts counts_;
};

// Throws if the file's format lacks what the filter asks about.
void check_filter(const PositionFile& file, const Filter& filter);

}  // namespace gradfold::chess
