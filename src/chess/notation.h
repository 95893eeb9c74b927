// Positions and moves as text. Errors say what is wrong, and leave it to the caller to say where.
#pragma once

#include <string>
#include <string_view>

#include "chess/position.h"

namespace gradfold::chess {

enum class Rights {
  kRead,
  kLenient,  // drops rights that standard chess cannot have, so that Chess960 positions pass
};

// Sets the position, the fullmove number and the ply. The two clocks may be left out.
Record parse_fen(std::string_view text, Rights rights);
std::string to_fen(const Record& record);

// A move reads "e2e4" or "a7a8q". Castling is the king's step of two squares, and none is "0000".
Move parse_move(std::string_view text, const Position& position);
std::string to_text(Move move);

}  // namespace gradfold::chess
