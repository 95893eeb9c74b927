#include "chess/recognition.h"

#include <algorithm>
#include <bit>

#include "core/unicode.h"
#include "gradfold/error.h"

namespace gradfold::chess {
namespace {

constexpr std::string_view kConvertPositions =
    "convert it to .binpack, .bin, .plain or bulletformat with its own tools";

bool starts_with_record(std::string_view start, size_t bytes, Record (*decode)(std::string_view),
                        bool needs_move) {
  try {
    return start.size() >= bytes && !(decode(start).move.is_none() && needs_move);
  } catch (const Error&) {
    return false;
  }
}

std::string_view first_line(std::string_view start) {
  start = without_byte_order_mark(start);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  return start.substr(0, start.find('\n'));
}

bool starts_with_board(std::string_view line) {
  const std::string_view board = line.substr(0, line.find(' '));
  return std::ranges::count(board, '/') == 7 &&
         board.find_first_not_of("/12345678pnbrqkPNBRQK") == std::string_view::npos;
}

// The 32 bytes that make up a record of marlinformat, and start a game of viriformat: the occupied
// squares, a nibble for each, the en-passant square at 24 and the result at 30.
bool starts_with_marlin_board(std::string_view start) {
  if (start.size() < 32) return false;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(start[at]); };
  const int pieces = std::popcount(load<Bitboard>(start, 0));
  std::array<int, 16> counts{};
  for (int index = 0; index < std::min(pieces, 32); ++index)
    ++counts[byte(8 + index / 2) >> (index % 2 * 4) & 15];
  const int en_passant = byte(24) & 127;
  return pieces <= 32 && counts[kKing] == 1 && counts[8 + kKing] == 1 &&
         counts[7] + counts[15] == 0 && byte(30) <= 2 &&
         (en_passant == 64 || en_passant / 8 == 2 || en_passant / 8 == 5);
}

std::optional<FileKind> identify_other_trainers(std::string_view start) {
  if (start.substr(0, 32).find('\0') == std::string_view::npos || !starts_with_marlin_board(start))
    return std::nullopt;
  const bool of_boards = start.size() == 32 || starts_with_marlin_board(start.substr(32));
  return FileKind{of_boards ? "chess positions in marlinformat" : "chess games in viriformat",
                  Content::kPositions, kConvertPositions};
}

}  // namespace

std::optional<Format> recognise_format(std::string_view start) {
  // A chunk's length ends in a byte that no text holds.
  if (start.starts_with("BINP") && start.size() > 7 && static_cast<uint8_t>(start[7]) < 8)
    return Format::kBinpack;
  if (starts_with_record(start, kBulletBytes, decode_bullet, false)) return Format::kBullet;
  const std::string_view line = first_line(start);
  if (line.starts_with("fen ") && starts_with_board(line.substr(4))) return Format::kPlain;
  if (starts_with_board(line))
    return line.find('|') != std::string_view::npos ? Format::kBulletText : Format::kFens;
  // Two records of .bin are needed, since one could parse by chance.
  if (starts_with_record(start, kPackedBytes, decode_packed, true) &&
      starts_with_record(start.substr(kPackedBytes), kPackedBytes, decode_packed, true))
    return Format::kPacked;
  return std::nullopt;
}

std::optional<FileKind> identify_unreadable(std::string_view start) {
  const std::optional<Format> format = recognise_format(start);
  if (!format) {
    const std::optional<FileKind> kind = identify_other_trainers(start);
    return kind ? kind : identify_file(start);
  }
  if (format != Format::kFens) return std::nullopt;
  constexpr std::string_view kRewrite =
      "write each line as 'FEN | score | result', or to predict as a FEN alone";
  const std::string_view line = first_line(start);
  if (line.find(';') != std::string_view::npos)
    return FileKind{"chess positions in EPD", Content::kPositions, kRewrite};
  if (line.find('[') != std::string_view::npos)
    return FileKind{"chess positions as 'FEN [result]'", Content::kPositions, kRewrite};
  return std::nullopt;
}

std::optional<FileKind> identify_any(std::string_view start) {
  // The names are in the order of the enum Format.
  constexpr std::array kNames{
      "chess positions in the format binpack", "chess positions in the format bin",
      "chess positions in the format plain", "chess positions in bulletformat"};
  const std::optional<Format> format = recognise_format(start);
  if (!format) return identify_unreadable(start);
  if (format > Format::kBullet) return std::nullopt;
  return FileKind{kNames[static_cast<size_t>(*format)], Content::kPositions,
                  "a chess net such as nnue-768 reads them, from a file that is not compressed"};
}

}  // namespace gradfold::chess
