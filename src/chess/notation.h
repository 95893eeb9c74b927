// Positions and moves as text. Errors say what is wrong, and leave it to the caller to say where.
#pragma once

#include <string>
#include <string_view>

#include "chess/position.h"

namespace gradfold::chess {

inline constexpr std::string_view kStartingFen =
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -";

enum class Rights {
  kRead,     // those of standard chess alone
  kLenient,  // Chess960's too, as KQkq or as the rooks' files; drops any that has no rook or king
};

void require_standard_castling(const Position& position);

// Sets the position, the fullmove number and the ply. The two clocks may be left out.
Record parse_fen(std::string_view text, Rights rights);
std::string to_fen(const Record& record);

// A move reads "e2e4" or "a7a8q". Castling is the king's step of two squares, and none is "0000".
Move parse_move(std::string_view text, const Position& position);
std::string to_text(Move move);

// Reads a legal move in algebraic notation, short or long, such as "Nbd2", "O-O" or "e7e8q".
Move parse_algebraic(std::string_view text, const Position& position);

// Takes the first word from `text`, and returns it.
std::string_view next_word(std::string_view& text);

}  // namespace gradfold::chess
