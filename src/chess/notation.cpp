#include "chess/notation.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold::chess {
namespace {

constexpr std::string_view kPieceLetters = "PpNnBbRrQqKk";
constexpr std::string_view kRightLetters = "KQkq";
constexpr std::string_view kPromotionLetters = "nbrq";
constexpr size_t kAbsent = std::string_view::npos;

int parse_square(std::string_view text) {
  if (text.size() != 2 || text[0] < 'a' || text[0] > 'h' || text[1] < '1' || text[1] > '8')
    fail("{} is not a square", quote(text));
  return 8 * (text[1] - '1') + (text[0] - 'a');
}

std::string square_name(int square) {
  return {static_cast<char>('a' + square % 8), static_cast<char>('1' + square / 8)};
}

void read_board(std::string_view text, Position& position) {
  int rank = 7;
  int file = 0;
  bool fits = true;
  for (const char letter : text) {
    if (letter == '/') {
      fits = file == 8 && rank-- > 0;
      file = 0;
    } else if (letter >= '1' && letter <= '8') {
      file += letter - '0';
      fits = file <= 8;
    } else {
      const size_t piece = kPieceLetters.find(letter);
      fits = piece != kAbsent && file < 8;
      if (fits) position.put(8 * rank + file++, static_cast<Piece>(piece));
    }
    if (!fits) break;
  }
  if (!fits || rank != 0 || file != 8) fail("{} is not a board of 8 ranks of 8", quote(text));
}

// The rook that a right stands for, or 0. K and Q name the outermost one on their side of the king.
Bitboard rook_of_right(char letter, const Position& position) {
  const int colour = letter >= 'a' ? kBlack : kWhite;
  const Bitboard rank = Bitboard{0xff} << 56 * colour;
  const Bitboard king = position.pieces(kKing, colour) & rank;
  const Bitboard rooks = king != 0 ? position.pieces(kRook, colour) & rank : 0;
  const char name = static_cast<char>(letter | ' ');
  if (name == 'k') return std::bit_floor(rooks & ~(king - 1));
  const Bitboard below = rooks & (king - 1);
  return name == 'q' ? below & (0 - below) : rooks & bit(56 * colour + name - 'a');
}

void read_rights(std::string_view text, Rights rights, Position& position) {
  if (text == "-") return;
  if (text.empty()) fail("the FEN ends before its castling rights");
  for (const char letter : text) {
    const size_t right = kRightLetters.find(letter);
    const bool names_a_file = (letter | ' ') >= 'a' && (letter | ' ') <= 'h';
    if (right == kAbsent && (rights == Rights::kRead || !names_a_file))
      fail("the castling rights {} are not '-' or letters of KQkq", quote(text));
    position.castling |=
        rights == Rights::kRead ? bit(kCorners[right]) : rook_of_right(letter, position);
  }
}

// What algebraic notation says of a move.
struct Described {
  int kind = -1;  // or any
  Bitboard origins = ~Bitboard{0};
  int to = kNoSquare;
  size_t promotion = kAbsent;
  int castles = 0;  // 1 towards the h file, and −1 towards the a file

  explicit Described(std::string_view text) {
    text = text.substr(0, text.find_last_not_of("+#!?") + 1);
    if (text == "O-O" || text == "0-0") castles = 1;
    if (text == "O-O-O" || text == "0-0-0") castles = -1;
    if (castles != 0 || text.empty()) return;
    if (const size_t piece = kPieceLetters.find(text.front()); piece != kAbsent && piece % 2 == 0) {
      kind = static_cast<int>(piece / 2);
      text.remove_prefix(1);
    }
    if (!text.empty() && text.back() > '9') {
      promotion = kPromotionLetters.find(static_cast<char>(text.back() | ' '));
      text.remove_suffix(promotion == kAbsent                            ? 0
                         : text.ends_with(std::string{'=', text.back()}) ? 2
                                                                         : 1);
    }
    if (text.size() < 2) return;
    to = parse_square(text.substr(text.size() - 2));
    for (const char letter : text.substr(0, text.size() - 2)) {
      if (letter >= 'a' && letter <= 'h') {
        origins &= Bitboard{0x0101010101010101} << (letter - 'a');
      } else if (letter >= '1' && letter <= '8') {
        origins &= Bitboard{0xff} << 8 * (letter - '1');
      } else if (letter != 'x' && letter != '-') {
        origins = 0;
      }
    }
    // With no piece named it is a pawn's move, unless it gives both squares as engines do.
    if (kind < 0 && !std::has_single_bit(origins)) kind = kPawn;
  }

  bool fits(Move move) const {
    if (move.type == Move::Type::kCastling) {
      const bool is_a_long_step = std::abs(to - move.from) == 2 && to == castled_king(move);
      return castles == (move.to > move.from ? 1 : -1) ||
             (kind < 0 && (to == move.to || (move.from % 8 == 4 && is_a_long_step)));
    }
    return move.to == to &&
           promotion == (move.type == Move::Type::kPromotion ? size_t{move.promotion} : kAbsent);
  }
};

int read_clock(std::string_view text, int absent) {
  const int64_t value = text.empty() ? absent : parse_integer(text).value_or(-1);
  if (value < 0 || value > UINT16_MAX) fail("{} is not a move count", quote(text));
  return static_cast<int>(value);
}

}  // namespace

std::string_view next_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text.remove_prefix(word.size());
  return word;
}

void require_standard_castling(const Position& position) {
  if (position.castling != 0 && position.castling != position.standard_castling())
    fail("a castling right lacks its king or rook at home, as in Chess960");
}

Record parse_fen(std::string_view text, Rights rights) {
  Record record;
  Position& position = record.position;
  read_board(next_word(text), position);
  const std::string_view mover = next_word(text);
  if (mover != "w" && mover != "b") fail("the side to move is {}, not w or b", quote(mover));
  position.mover = mover == "w" ? kWhite : kBlack;
  read_rights(next_word(text), rights, position);
  const std::string_view target = next_word(text);
  if (target != "-") position.en_passant = parse_square(target);
  position.halfmove_clock = read_clock(next_word(text), 0);
  record.fullmove = read_clock(next_word(text), 1);
  if (!trim(text).empty()) fail("{} follows the FEN", quote(trim(text)));
  record.ply = 2 * std::max(record.fullmove - 1, 0) + position.mover;
  if (rights == Rights::kRead) require_standard_castling(position);
  position.settle();
  return record;
}

std::string to_fen(const Record& record) {
  const Position& position = record.position;
  std::string board;
  for (int index = 0; index < 64; ++index) {
    if (index > 0 && index % 8 == 0) board += '/';
    const Piece piece = position.board[index ^ 56];
    if (piece != kEmpty) {
      board += kPieceLetters[piece];
    } else if (!board.empty() && board.back() >= '1' && board.back() <= '7') {
      ++board.back();
    } else {
      board += '1';
    }
  }
  std::string rights;
  const Bitboard standard = position.standard_castling();
  for (const int colour : {kWhite, kBlack}) {
    for (int file = 7; file >= 0; --file) {
      const Bitboard rook = position.castling & bit(56 * colour + file);
      const int letter = (rook & standard) == 0 ? 'A' + file : file == 7 ? 'K' : 'Q';
      if (rook != 0) rights += static_cast<char>(letter + (colour == kBlack ? 'a' - 'A' : 0));
    }
  }
  return fmt::format("{} {} {} {} {} {}", board, position.mover == kWhite ? 'w' : 'b',
                     rights.empty() ? "-" : rights,
                     position.en_passant == kNoSquare ? "-" : square_name(position.en_passant),
                     position.halfmove_clock, record.fullmove);
}

Move parse_move(std::string_view text, const Position& position) {
  if (text == "0000" || text == "a1a1" || text == "(none)") return {};
  const size_t promotion = text.size() == 5 ? kPromotionLetters.find(text[4]) : 0;
  if (text.size() < 4 || text.size() > 5 || promotion == kAbsent)
    fail("{} is not a move such as e2e4", quote(text));
  Move move{static_cast<uint8_t>(parse_square(text.substr(0, 2))),
            static_cast<uint8_t>(parse_square(text.substr(2, 2))),
            text.size() == 5 ? Move::Type::kPromotion : Move::Type::kOrdinary,
            static_cast<uint8_t>(promotion)};
  const int kind = position.board[move.from] / 2;
  if (kind == kPawn && move.to == position.en_passant) move.type = Move::Type::kEnPassant;
  if (kind == kKing && move.from % 56 == 4 && std::abs(move.to - move.from) == 2) {
    move.type = Move::Type::kCastling;
    move.to = move.to > move.from ? move.from + 3 : move.from - 4;
  }
  if (!is_possible(position, move)) fail("the position has no move {}", text);
  return move;
}

Move parse_algebraic(std::string_view text, const Position& position) {
  const Described wanted(text);
  Move found;
  Bitboard origins = wanted.origins & position.colours[position.mover];
  if (wanted.kind >= 0) origins &= position.kinds[wanted.kind];
  if (wanted.castles != 0) origins &= position.kinds[kKing];
  while (origins != 0) {
    const Choices choices(position, pop_square(origins));
    for (int index = 0; index < choices.size(); ++index) {
      const Move move = choices[index];
      if (!wanted.fits(move) || !is_possible(position, move) || !is_legal(position, move)) continue;
      if (!found.is_none()) fail("{} could be either of two moves", quote(text));
      found = move;
    }
  }
  if (found.is_none()) fail("the position has no legal move {}", quote(text));
  return found;
}

std::string to_text(Move move) {
  if (move.is_none()) return "0000";
  std::string text = square_name(move.from) +
                     square_name(move.type == Move::Type::kCastling ? castled_king(move) : move.to);
  if (move.type == Move::Type::kPromotion) text += kPromotionLetters[move.promotion];
  return text;
}

}  // namespace gradfold::chess
