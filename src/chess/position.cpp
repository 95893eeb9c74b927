#include "chess/position.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"

namespace gradfold::chess {
namespace {

using Table = std::array<Bitboard, 64>;

// The squares up to `reach` steps away in one direction.
constexpr Bitboard walk(int square, int file_step, int rank_step, int reach) {
  Bitboard squares = 0;
  for (int step = 1; step <= reach; ++step) {
    const int file = square % 8 + step * file_step;
    const int rank = square / 8 + step * rank_step;
    if (file >= 0 && file < 8 && rank >= 0 && rank < 8) squares |= bit(8 * rank + file);
  }
  return squares;
}

// Returns each square's steps for which wanted(squared length, ranks moved) holds.
template <class Wanted>
constexpr Table leaps(const Wanted& wanted) {
  Table table{};
  for (int square = 0; square < 64; ++square) {
    for (int file = -2; file <= 2; ++file) {
      for (int rank = -2; rank <= 2; ++rank) {
        if (wanted(file * file + rank * rank, rank)) table[square] |= walk(square, file, rank, 1);
      }
    }
  }
  return table;
}

constexpr Table kKnightLeaps = leaps([](int length, int) { return length == 5; });
constexpr Table kKingSteps = leaps([](int length, int) { return length == 1 || length == 2; });
constexpr std::array kPawnCaptures{
    leaps([](int length, int rank) { return length == 2 && rank > 0; }),
    leaps([](int length, int rank) { return length == 2 && rank < 0; })};

// Indexed by line, direction and square. The lines are two diagonals, a rank and a file, and
// direction 0 runs towards higher squares.
constexpr auto kRays = [] {
  constexpr std::array<std::array<int, 2>, 4> kSteps{{{1, 1}, {-1, 1}, {1, 0}, {0, 1}}};
  std::array<std::array<Table, 2>, 4> rays{};
  for (size_t line = 0; line < 4; ++line) {
    for (int square = 0; square < 64; ++square) {
      rays[line][0][square] = walk(square, kSteps[line][0], kSteps[line][1], 7);
      rays[line][1][square] = walk(square, -kSteps[line][0], -kSteps[line][1], 7);
    }
  }
  return rays;
}();

Bitboard slide(size_t line, int square, Bitboard occupied) {
  const auto& [up, down] = kRays[line];
  // No ray leads on from h8 or a1, so they stand in for an absent blocker.
  const int first_up = std::countr_zero((up[square] & occupied) | bit(63));
  const int first_down = 63 - std::countl_zero((down[square] & occupied) | bit(0));
  return (up[square] ^ up[first_up]) | (down[square] ^ down[first_down]);
}

Bitboard attacks(int kind, int colour, int square, Bitboard occupied) {
  if (kind == kPawn) return kPawnCaptures[colour][square];
  if (kind == kKnight) return kKnightLeaps[square];
  if (kind == kKing) return kKingSteps[square];
  return (kind != kRook ? slide(0, square, occupied) | slide(1, square, occupied) : 0) |
         (kind != kBishop ? slide(2, square, occupied) | slide(3, square, occupied) : 0);
}

constexpr Bitboard home_rank(int colour) { return Bitboard{0xff} << (56 * colour); }
constexpr int forward(int colour) { return colour == kWhite ? 8 : -8; }

bool can_take_en_passant(const Position& position) {
  const int target = position.en_passant;
  const int us = position.mover;
  Bitboard takers = kPawnCaptures[us ^ 1][target] & position.pieces(kPawn, us);
  if (takers == 0 || target / 8 != (us == kWhite ? 5 : 2) || position.board[target] != kEmpty ||
      position.board[target - forward(us)] != piece_of(kPawn, us ^ 1)) {
    return false;
  }
  while (takers != 0) {
    Position after = position;
    after.take(target - forward(us));
    after.put(target, after.take(pop_square(takers)));
    if (!after.in_check()) return true;
  }
  return false;
}

// The squares from one to the other on a rank, with both.
Bitboard stretch(int one, int other) {
  return (2 * bit(std::max(one, other))) - bit(std::min(one, other));
}

void check_castling(const Position& position) {
  Bitboard allowed = 0;
  for (const int colour : {kWhite, kBlack}) {
    const Bitboard king = position.pieces(kKing, colour) & home_rank(colour);
    const Bitboard rooks = position.castling & position.pieces(kRook, colour) & home_rank(colour);
    if (king == 0) continue;
    for (const Bitboard side : {rooks & (king - 1), rooks & ~(king - 1)})
      allowed |= side & (0 - side);  // one rook at most
  }
  if (allowed != position.castling)
    fail("a castling right lacks its king or rook on the home rank");
}

}  // namespace

Bitboard Position::standard_castling() const {
  Bitboard standard = 0;
  for (const int corner : kCorners)
    standard |= board[corner / 56 * 56 + 4] == piece_of(kKing, corner / 56) ? bit(corner) : 0;
  return castling & standard;
}

bool Position::has_room_to_castle(Move move) const {
  const int landing = castled_king(move);
  const Bitboard passed =
      stretch(move.from, landing) | stretch(move.to, landing + (move.to > move.from ? -1 : 1));
  return (passed & occupied() & ~bit(move.from) & ~bit(move.to)) == 0;
}

Piece Position::take(int square) {
  const Piece piece = board[square];
  board[square] = kEmpty;
  kinds[piece / 2] &= ~bit(square);
  colours[piece % 2] &= ~bit(square);
  return piece;
}

void Position::settle() {
  if (!std::has_single_bit(pieces(kKing, kWhite)) || !std::has_single_bit(pieces(kKing, kBlack)))
    fail("each side must have one king");
  if (std::popcount(occupied()) > 32) fail("there are more than 32 pieces");
  if ((kinds[kPawn] & (home_rank(kWhite) | home_rank(kBlack))) != 0)
    fail("a pawn stands on the first or last rank");
  if (castling != 0) check_castling(*this);
  if (en_passant != kNoSquare && !can_take_en_passant(*this)) en_passant = kNoSquare;
}

bool Position::is_attacked(int square, int by_colour) const {
  Bitboard attackers = 0;
  for (const Kind kind : {kPawn, kKnight, kBishop, kRook, kKing}) {
    const Bitboard queens = kind == kBishop || kind == kRook ? kinds[kQueen] : 0;
    attackers |= attacks(kind, by_colour ^ 1, square, occupied()) & (kinds[kind] | queens);
  }
  return (attackers & colours[by_colour]) != 0;
}

bool Position::is_capture(Move move) const {
  return !move.is_none() &&
         (move.type == Move::Type::kEnPassant || (colours[mover ^ 1] & bit(move.to)) != 0);
}

void Position::play(Move move) {
  const Piece piece = take(move.from);
  const bool pawn = piece / 2 == kPawn;
  halfmove_clock = pawn || is_capture(move) ? 0 : halfmove_clock + 1;
  if (board[move.to] != kEmpty) take(move.to);
  if (move.type == Move::Type::kCastling) {
    put(castled_king(move), piece);
    put(castled_king(move) + (move.to > move.from ? -1 : 1), piece_of(kRook, mover));
  } else {
    if (move.type == Move::Type::kEnPassant) take(move.to - forward(mover));
    put(move.to,
        move.type == Move::Type::kPromotion ? piece_of(kKnight + move.promotion, mover) : piece);
  }
  castling &= ~(bit(move.from) | bit(move.to) | (piece / 2 == kKing ? home_rank(mover) : 0));
  mover ^= 1;
  en_passant = pawn && std::abs(move.to - move.from) == 16 ? (move.to + move.from) / 2 : kNoSquare;
  if (en_passant != kNoSquare && !can_take_en_passant(*this)) en_passant = kNoSquare;
}

Choices::Choices(const Position& position, int from) : from_(from) {
  const int us = position.mover;
  const int kind = position.board[from] / 2;
  const Bitboard occupied = position.occupied();
  targets_ = attacks(kind, us, from, occupied) & ~position.colours[us];
  if (kind == kKing) rooks_ = position.castling & home_rank(us);
  if (kind == kPawn) {
    en_passant_ = position.en_passant;
    targets_ &= occupied | (en_passant_ != kNoSquare ? bit(en_passant_) : 0);
    const int rank = (from ^ (56 * us)) / 8;
    const Bitboard ahead = bit(from + forward(us)) & ~occupied;
    targets_ |= ahead;
    if (ahead != 0 && rank == 1) targets_ |= bit(from + 2 * forward(us)) & ~occupied;
    promotes_ = rank == 6;
  }
  size_ = std::popcount(targets_ | rooks_) * (promotes_ ? 4 : 1);
}

Move Choices::operator[](int index) const {
  using enum Move::Type;
  const auto move = [&](int to, Move::Type type, int promotion = 0) {
    return Move{static_cast<uint8_t>(from_), static_cast<uint8_t>(to), type,
                static_cast<uint8_t>(promotion)};
  };
  if (promotes_) return move(nth_square(targets_, index / 4), kPromotion, index % 4);
  const int to = nth_square(targets_, index);
  if (to == kNoSquare) return move(nth_square(rooks_, index - std::popcount(targets_)), kCastling);
  return move(to, to == en_passant_ ? kEnPassant : kOrdinary);
}

int Choices::index_of(Move move) const {
  const Bitboard below = bit(move.to) - 1;
  int index = std::popcount(targets_ & below);
  if (promotes_) index = 4 * index + move.promotion;
  if (move.type == Move::Type::kCastling)
    index = std::popcount(targets_) + std::popcount(rooks_ & below);
  return index < size_ && (*this)[index] == move ? index : -1;
}

bool is_possible(const Position& position, Move move) {
  return (position.colours[position.mover] & bit(move.from)) != 0 &&
         (position.kinds[kKing] & bit(move.to)) == 0 &&
         Choices(position, move.from).index_of(move) >= 0 &&
         (move.type != Move::Type::kCastling || position.has_room_to_castle(move));
}

bool is_legal(const Position& position, Move move) {
  for (Bitboard passed = move.type == Move::Type::kCastling ? stretch(move.from, castled_king(move))
                                                            : 0;
       passed != 0;) {
    if (position.is_attacked(pop_square(passed), position.mover ^ 1)) return false;
  }
  Position after = position;
  after.play(move);
  return !after.is_attacked(after.king(position.mover), after.mover);
}

bool Record::leads_to(const Record& next) const {
  if (move.is_none() || ply + 1 != next.ply || result != -next.result) return false;
  Position after = position;
  after.play(move);
  return after == next.position;
}

}  // namespace gradfold::chess
