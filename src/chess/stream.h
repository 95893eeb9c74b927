#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chess/files.h"
#include "chess/sample.h"
#include "core/buffer.h"

namespace gradfold::chess {

// Every scored position of some files, in random order and in fixed memory. The files' pieces are
// shuffled and dealt to a fixed number of lanes. Each lane fills its share of a buffer, which is
// then drawn from at random. So the order does not depend on the thread count.
class SampleStream {
 public:
  SampleStream(const Context& context, const std::vector<std::string>& paths, const Filter& filter,
               size_t buffer_samples, uint64_t seed);

  // Each pass has its own order.
  void start_pass(uint64_t pass);
  // Fills `out`, or less of it where the pass ends. Returns how much.
  size_t take(std::span<Sample> out);

  // The fraction of this pass that has been taken, judged by bytes.
  double fraction_done() const;
  // Of this pass, so far.
  size_t kept() const { return kept_; }
  size_t filtered() const { return filtered_; }
  size_t unscored() const { return unscored_; }

 private:
  struct Piece {
    size_t file;
    Range bytes;
  };
  struct alignas(64) Lane {
    size_t next_piece = 0;
    std::unique_ptr<PieceReader> reader;
    size_t reader_start = 0;
    size_t bytes_done = 0;  // of finished pieces
    size_t kept = 0;        // in the last filling
    size_t filtered = 0;
    size_t unscored = 0;
  };

  void fill(Lane& lane, std::span<Sample> part) const;
  void refill();

  const Context& context_;
  Filter filter_;
  uint64_t seed_;
  std::vector<PositionFile> files_;
  std::vector<Piece> pieces_;  // in this pass's order
  size_t total_bytes_ = 0;
  std::vector<Lane> lanes_;
  Buffer<Sample> buffer_;
  Buffer<uint32_t> order_;
  size_t taken_ = 0;  // of order_
  Range bytes_held_;  // how much of the pass was read before this filling, and with it
  uint64_t fillings_ = 0;
  size_t kept_ = 0;
  size_t filtered_ = 0;
  size_t unscored_ = 0;
};

// Throws if the file lacks the scores, or what the filter asks about.
void check_filter(const PositionFile& file, const Filter& filter);

}  // namespace gradfold::chess
