#pragma once

#include <cstddef>
#include <vector>

#include "chess/position.h"

namespace gradfold::chess {

// Returns the records of games of random legal moves from the initial position, with no scores.
std::vector<Record> random_games(size_t records, uint64_t seed);

}  // namespace gradfold::chess
