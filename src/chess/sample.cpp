#include "chess/sample.h"

#include <cstdlib>

namespace gradfold::chess {

Sample::Sample(const Record& record)
    : occupied(record.position.occupied()),
      nibbles{},
      score(static_cast<int16_t>(record.score)),
      result(static_cast<int8_t>(record.result)),
      mover(static_cast<uint8_t>(record.position.mover)),
      kings{static_cast<uint8_t>(record.position.king(kWhite)),
            static_cast<uint8_t>(record.position.king(kBlack))} {
  Bitboard squares = occupied;
  unsigned count = 0;
  for (uint64_t& half : nibbles) {
    uint64_t packed = 0;
    for (unsigned shift = 0; shift < 64 && squares != 0; shift += 4, ++count)
      packed |= uint64_t{record.position.board[pop_square(squares)]} << shift;
    half = packed;
  }
  pieces = static_cast<uint8_t>(count);
}

bool Filter::keeps(const Record& record) const {
  return record.ply >= min_ply && (!max_score.is_set() || std::abs(record.score) <= max_score) &&
         !(skip_captures && record.position.is_capture(record.move)) &&
         !(skip_checks && record.position.in_check());
}

}  // namespace gradfold::chess
