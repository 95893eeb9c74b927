#include "chess/playouts.h"

#include "chess/notation.h"
#include "core/random.h"

namespace gradfold::chess {
namespace {

constexpr int kLongestGame = 200;

std::vector<Move> legal_moves(const Position& position) {
  std::vector<Move> moves;
  for (Bitboard ours = position.colours[position.mover]; ours != 0;) {
    const Choices choices(position, pop_square(ours));
    for (int index = 0; index < choices.size(); ++index) {
      const Move move = choices[index];
      if (is_possible(position, move) && is_legal(position, move)) moves.push_back(move);
    }
  }
  return moves;
}

}  // namespace

std::vector<Record> random_games(size_t records, uint64_t seed) {
  const Random random(seed, Purpose::kPlayout);
  const Record start = parse_fen(kStartingFen, Rights::kRead);
  std::vector<Record> played;
  for (Record record = start; played.size() < records;) {
    const std::vector<Move> moves = legal_moves(record.position);
    if (moves.empty() || record.ply == kLongestGame || record.position.halfmove_clock == 100) {
      record = start;
      continue;
    }
    record.move = moves[random.bits(played.size()) % moves.size()];
    played.push_back(record);
    record.play();
  }
  return played;
}

}  // namespace gradfold::chess
