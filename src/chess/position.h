// Just enough chess to read and write training data. Squares run from a1 = 0 to h8 = 63.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace gradfold::chess {

using Bitboard = uint64_t;

enum Colour : uint8_t { kWhite, kBlack };
enum Kind : uint8_t { kPawn, kKnight, kBishop, kRook, kQueen, kKing };

// A piece is 2 × its kind + its colour.
using Piece = uint8_t;
inline constexpr Piece kEmpty = 15;
inline constexpr int kNoSquare = 64;

constexpr Piece piece_of(int kind, int colour) { return static_cast<Piece>(2 * kind + colour); }
constexpr Bitboard bit(int square) { return Bitboard{1} << square; }

// Removes the lowest square from `squares`, and returns it.
inline int pop_square(Bitboard& squares) {
  const int square = std::countr_zero(squares);
  squares &= squares - 1;
  return square;
}

struct Move {
  enum class Type : uint8_t { kOrdinary, kPromotion, kCastling, kEnPassant };

  uint8_t from = 0;
  uint8_t to = 0;  // for castling, the rook's square
  Type type = Type::kOrdinary;
  uint8_t promotion = 0;  // knight 0 to queen 3

  bool is_none() const { return *this == Move{}; }
  bool operator==(const Move&) const = default;
};

// Where the king lands. The rook lands beside it, towards the centre.
constexpr int castled_king(Move move) { return move.from / 8 * 8 + (move.to > move.from ? 6 : 2); }

// The rooks' corners in the order K, Q, k, q.
inline constexpr std::array kCorners{7, 0, 63, 56};

struct Position {
  Position() { board.fill(kEmpty); }

  std::array<Piece, 64> board;
  std::array<Bitboard, 6> kinds{};
  std::array<Bitboard, 2> colours{};
  Bitboard castling = 0;  // the rooks that keep their right
  int mover = kWhite;
  int en_passant = kNoSquare;  // the target, if a capture there is legal
  int halfmove_clock = 0;

  bool operator==(const Position&) const = default;

  Bitboard occupied() const { return colours[kWhite] | colours[kBlack]; }
  Bitboard pieces(int kind, int colour) const { return kinds[kind] & colours[colour]; }
  int king(int colour) const { return std::countr_zero(pieces(kKing, colour)); }

  // `square` must be empty.
  void put(int square, Piece piece) {
    board[square] = piece;
    kinds[piece / 2] |= bit(square);
    colours[piece % 2] |= bit(square);
  }
  Piece take(int square);

  // Throws, with no place in its message, unless the rest of this class can work on the position.
  // Forgets an en-passant square where no capture is legal.
  void settle();

  // The rights that standard chess can have, whose king and rook are on their usual squares.
  Bitboard standard_castling() const;
  // Whether nothing else stands where the king and the rook pass or land.
  bool has_room_to_castle(Move move) const;

  bool is_attacked(int square, int by_colour) const;
  bool in_check() const { return is_attacked(king(mover), mover ^ 1); }
  bool is_capture(Move move) const;

  // `move` must be possible.
  void play(Move move);
};

// The moves of one of the mover's pieces, checks and pins aside, in the order that .binpack numbers
// them.
class Choices {
 public:
  Choices(const Position& position, int from);

  int size() const { return size_; }
  Move operator[](int index) const;
  // Returns −1 if the move is not among the choices.
  int index_of(Move move) const;

 private:
  Bitboard targets_;
  Bitboard rooks_ = 0;
  int from_;
  int en_passant_ = kNoSquare;
  bool promotes_ = false;
  int size_;
};

// Whether the mover has this move, checks and pins aside.
bool is_possible(const Position& position, Move move);

// Whether a possible move keeps the king out of check, and does not castle through one.
bool is_legal(const Position& position, Move move);

// The square of `squares` that has `index` others below it.
inline int nth_square(Bitboard squares, int index) {
  for (; index > 0; --index) squares &= squares - 1;
  return std::countr_zero(squares);
}

// One position of a training file. The score and the result are the mover's.
struct Record {
  Position position;
  Move move;
  int score = 0;   // within int16
  int result = 0;  // 1, 0 or −1
  int ply = 0;
  int fullmove = 1;
  bool has_result = true;

  // Moves on to the game's next position. The move and the score stay as they were.
  void play() {
    fullmove += position.mover;
    position.play(move);
    ++ply;
    result = -result;
  }
  // Whether `next` is what play() would give.
  bool leads_to(const Record& next) const;

  bool operator==(const Record&) const = default;
};

}  // namespace gradfold::chess
