// Puts records in a random order, in fixed memory.
#pragma once

#include <functional>
#include <span>

#include "chess/files.h"
#include "core/platform/spool.h"

namespace gradfold::chess {

using TakeRecord = std::function<void(const Record&)>;

// Every order is as likely as any other. Runs of `most_held` records are shuffled in memory and
// written to a temporary file, and then merged at random.
class Shuffler {
 public:
  Shuffler(const Context& context, size_t most_held, uint64_t seed)
      : context_(context), most_held_(most_held), seed_(seed) {}

  void add(const Record& record);
  void finish(const TakeRecord& take);

 private:
  // A record, with a board as marlinformat has it. The rest would not always fit there.
  struct Packed {
    Record unpacked() const;

    std::array<char, kMarlinBytes> board;
    Move move;
    int32_t ply;
    int32_t fullmove;
    int32_t halfmove_clock;
    int16_t score;
    bool has_result;
  };

  void shuffle_held();
  void spill();

  const Context& context_;
  size_t most_held_;
  uint64_t seed_;
  std::vector<Packed> held_;
  std::string board_;
  std::optional<Spool> spool_;
  std::vector<size_t> runs_;  // how many records each has
};

// Takes each file's records in their order, and each time from a file that is drawn by how many it
// has left. With `by_game`, records that follow from each other stay together.
void interleave(const Context& context, std::span<const PositionFile> files, bool by_game,
                uint64_t seed, const TakeRecord& take);

}  // namespace gradfold::chess
