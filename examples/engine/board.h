// The rules of standard chess. Squares run from a1 = 0 to h8 = 63.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// A piece is 6 × its colour + its kind. White is 0.
enum Kind { kPawn, kKnight, kBishop, kRook, kQueen, kKing };
constexpr int kNone = -1;
constexpr std::string_view kLetters = "PNBRQKpnbrqk";
constexpr const char* kStartFen = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

struct Move {
  int from = 0;
  int to = 0;         // in castling, where the king lands
  int promotion = 0;  // a kind, or 0

  bool operator==(const Move&) const = default;
  std::string text() const {
    if (from == to) return "0000";
    std::string letters;
    for (const int square : {from, to}) letters += {"abcdefgh"[square % 8], "12345678"[square / 8]};
    return promotion > 0 ? letters + kLetters[6 + promotion] : letters;
  }
};

class Board {
 public:
  explicit Board(const std::string& fen = kStartFen) {
    std::string pieces, side, rights, target;
    std::istringstream(fen) >> pieces >> side >> rights >> target >> clock;
    squares.fill(kNone);
    int index = 0;
    for (const char letter : pieces) {
      const size_t piece = kLetters.find(letter);
      if (letter >= '1' && letter <= '8') index += letter - '0';
      if (piece < 12 && index < 64) put(index++ ^ 56, static_cast<int>(piece));
    }
    if (index != 64 || kings[0] == kNone || kings[1] == kNone)
      throw std::runtime_error("this is no position: " + fen);
    mover = side == "b" ? 1 : 0;
    for (int right = 0; right < 4; ++right) {
      if (rights.find("KQkq"[right]) != std::string::npos &&
          kings[right / 2] == 4 + right / 2 * 56 &&
          squares[kCorners[right]] == right / 2 * 6 + kRook)
        castling_ |= 1 << right;
    }
    if (target.size() == 2) en_passant_ = (mover == 0 ? 40 : 16) + (target[0] - 'a') % 8;
  }

  std::array<int8_t, 64> squares{};
  std::array<int, 2> kings{kNone, kNone};
  int mover = 0;
  int clock = 0;  // plies since a capture or a pawn's move

  uint64_t key() const {
    return pieces_key_ ^ mix(768 + mover + 2 * castling_ + 32 * (en_passant_ + 1));
  }
  bool in_check(int colour) const { return is_attacked(kings[colour], colour ^ 1); }

  // Some of these may leave the king in check.
  std::vector<Move> moves() const {
    std::vector<Move> found;
    found.reserve(64);
    for (int from = 0; from < 64; ++from) {
      if (!holds(from, mover)) continue;
      squares[from] % 6 == kPawn ? add_pawn_moves(from, found) : add_piece_moves(from, found);
    }
    const int king = kings[mover];
    for (const int step : {1, -1}) {
      const int right = 2 * mover + (step > 0 ? 0 : 1);
      bool may = (castling_ >> right & 1) != 0;
      for (int at = king + step; may && at != kCorners[right]; at += step)
        may = squares[at] == kNone;
      if (may && !in_check(mover) && !is_attacked(king + step, mover ^ 1))
        found.push_back({king, king + 2 * step});
    }
    return found;
  }

  std::vector<Move> legal_moves() const {
    std::vector<Move> found = moves();
    std::erase_if(found, [&](Move move) { return after(move).in_check(mover); });
    return found;
  }

  Board after(Move move) const {
    Board next = *this;
    const int kind = squares[move.from] % 6;
    const int middle = (move.from + move.to) / 2;
    next.clock = kind == kPawn || squares[move.to] != kNone ? 0 : clock + 1;
    next.put(move.from, kNone);
    next.put(move.to, 6 * mover + (move.promotion > 0 ? move.promotion : kind));
    if (kind == kPawn && move.to == en_passant_) next.put(move.to ^ 8, kNone);
    if (kind == kKing && std::abs(move.to - move.from) == 2) {
      next.put(kCorners[2 * mover + (move.to > move.from ? 0 : 1)], kNone);
      next.put(middle, 6 * mover + kRook);
    }
    next.en_passant_ = kind == kPawn && std::abs(move.to - move.from) == 16 ? middle : kNone;
    for (int right = 0; right < 4; ++right) {
      if (move.from == kCorners[right] || move.to == kCorners[right] ||
          move.from == kings[right / 2])
        next.castling_ &= ~(1 << right);
    }
    next.mover ^= 1;
    return next;
  }

 private:
  struct Step {
    int files;
    int ranks;
  };
  // Four straight steps, four diagonal ones, and the knight's eight.
  static constexpr std::array<Step, 16> kSteps{{{1, 0},
                                                {-1, 0},
                                                {0, 1},
                                                {0, -1},
                                                {1, 1},
                                                {-1, 1},
                                                {1, -1},
                                                {-1, -1},
                                                {1, 2},
                                                {2, 1},
                                                {-1, 2},
                                                {-2, 1},
                                                {1, -2},
                                                {2, -1},
                                                {-1, -2},
                                                {-2, -1}}};
  static constexpr std::array kCorners{7, 0, 63, 56};  // of the rights K, Q, k and q

  static int shifted(int square, Step step) {
    const int file = square % 8 + step.files;
    const int rank = square / 8 + step.ranks;
    return file >= 0 && file < 8 && rank >= 0 && rank < 8 ? 8 * rank + file : kNone;
  }
  static bool takes_step(int kind, int step) {
    return step >= 8 ? kind == kKnight : kind >= kQueen || kind == (step < 4 ? kRook : kBishop);
  }
  static uint64_t mix(uint64_t number) {
    for (int round = 0; round < 3; ++round)
      number = ((number + 1) ^ number >> 32) * 0x9E3779B97F4A7C15;
    return number ^ number >> 32;
  }

  bool holds(int square, int colour) const {
    return squares[square] != kNone && squares[square] / 6 == colour;
  }

  void put(int square, int piece) {
    for (const int one : {int{squares[square]}, piece})
      pieces_key_ ^= one == kNone ? 0 : mix(64 * one + square);
    squares[square] = static_cast<int8_t>(piece);
    if (piece % 6 == kKing) kings[piece / 6] = square;
  }

  bool is_attacked(int square, int colour) const {
    for (int step = 0; step < 16; ++step) {
      const int first = shifted(square, kSteps[step]);
      int at = first;
      while (step < 8 && at != kNone && squares[at] == kNone) at = shifted(at, kSteps[step]);
      if (at == kNone || !holds(at, colour)) continue;
      const int kind = squares[at] % 6;
      const bool reaches = kind == kPawn ? step / 2 == 3 - colour : takes_step(kind, step);
      if (reaches && (at == first || (kind != kPawn && kind != kKing))) return true;
    }
    return false;
  }

  void add_piece_moves(int from, std::vector<Move>& found) const {
    const int kind = squares[from] % 6;
    for (int step = 0; step < 16; ++step) {
      for (int to = takes_step(kind, step) ? shifted(from, kSteps[step]) : kNone;
           to != kNone && !holds(to, mover); to = shifted(to, kSteps[step])) {
        found.push_back({from, to});
        if (squares[to] != kNone || kind == kKnight || kind == kKing) break;
      }
    }
  }

  void add_pawn_moves(int from, std::vector<Move>& found) const {
    const int ahead = mover == 0 ? 1 : -1;
    for (const int files : {-1, 0, 1}) {
      const int to = shifted(from, {files, ahead});
      if (to == kNone ||
          !(files == 0 ? squares[to] == kNone : holds(to, mover ^ 1) || to == en_passant_))
        continue;
      const bool promotes = to / 8 == 0 || to / 8 == 7;
      for (int kind = promotes ? kKnight : 0; kind <= (promotes ? kQueen : 0); ++kind)
        found.push_back({from, to, kind});
      if (files == 0 && from / 8 == 1 + 5 * mover && squares[to + 8 * ahead] == kNone)
        found.push_back({from, to + 8 * ahead});
    }
  }

  int castling_ = 0;  // a bit for each of kCorners
  int en_passant_ = kNone;
  uint64_t pieces_key_ = 0;
};
