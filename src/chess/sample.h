// What training keeps of a record, and which records it keeps.
#pragma once

#include <array>
#include <cstdint>

#include "chess/position.h"
#include "options/fit_spec.h"

namespace gradfold::chess {

struct Sample {
  Sample() = default;
  explicit Sample(const Record& record);

  Piece piece(size_t index) const { return nibbles[index / 16] >> (index % 16 * 4) & 15; }

  Bitboard occupied;
  std::array<uint64_t, 2> nibbles;  // the pieces, by ascending square
  int16_t score;
  int8_t result;
  uint8_t mover;
  std::array<uint8_t, 2> kings;  // by colour
  uint8_t pieces;
};
static_assert(sizeof(Sample) == 32);

struct Filter : FilterSpec {
  explicit Filter(const FilterSpec& options) : FilterSpec(options) {}

  bool keeps(const Record& record) const;
};

}  // namespace gradfold::chess
