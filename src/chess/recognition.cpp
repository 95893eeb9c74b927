#include "chess/recognition.h"

#include <algorithm>

#include "core/unicode.h"
#include "gradfold/error.h"

namespace gradfold::chess {
namespace {

// How many of the first few records are whole and valid, before any that is not.
size_t valid_records(std::string_view start, size_t bytes, Record (*decode)(std::string_view),
                     bool needs_move = false) {
  constexpr size_t kEnough = 8;
  size_t count = 0;
  try {
    while (count < kEnough && start.size() >= (count + 1) * bytes &&
           !(decode(start.substr(count * bytes)).move.is_none() && needs_move))
      ++count;
  } catch (const Error&) {
    return count;
  }
  return count;
}

std::string_view first_line(std::string_view start) {
  start = without_byte_order_mark(start);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  return start.substr(0, start.find_first_of("\r\n"));
}

bool starts_with_board(std::string_view line) {
  const std::string_view board = line.substr(0, line.find(' '));
  return std::ranges::count(board, '/') == 7 &&
         board.find_first_not_of("/12345678pnbrqkPNBRQK") == std::string_view::npos;
}

// A tag, as in [Event "?"].
bool starts_game(std::string_view line) {
  const size_t end = line.find(" \"");
  return line.starts_with('[') && end != std::string_view::npos && end > 1 &&
         line.find_first_of(" \",;\t") == end && line.find("\"]", end) != std::string_view::npos;
}

// Bulletformat and marlinformat differ only in their last bytes, so one can pass for the other.
std::optional<Format> recognise_boards(std::string_view start) {
  const size_t bullets = valid_records(start, kBulletBytes, decode_bullet);
  const size_t marlins = valid_records(start, kMarlinBytes, decode_marlin);
  if (bullets < 2 && marlins < 2 && starts_viri_game(start)) return Format::kViri;
  if (bullets + marlins == 0) return std::nullopt;
  return bullets >= marlins ? Format::kBullet : Format::kMarlin;
}

}  // namespace

std::optional<Format> recognise_format(std::string_view start) {
  // A chunk's length ends in a byte that no text holds.
  if (start.starts_with("BINP") && start.size() > 7 && static_cast<uint8_t>(start[7]) < 8)
    return Format::kBinpack;
  if (const std::optional<Format> format = recognise_boards(start)) return format;
  const std::string_view line = first_line(start);
  if (line.starts_with("fen ") && starts_with_board(line.substr(4))) return Format::kPlain;
  if (starts_game(line)) return Format::kPgn;
  if (starts_with_board(line)) {
    const size_t mark = line.find_first_of("|[;\"");
    if (mark == std::string_view::npos) return Format::kFens;
    return line[mark] == '|'   ? Format::kBulletText
           : line[mark] == '[' ? Format::kFenResult
                               : Format::kEpd;
  }
  // Two records of .bin are needed, since one could parse by chance.
  if (valid_records(start, kPackedBytes, decode_packed, true) >= 2) return Format::kPacked;
  return std::nullopt;
}

std::optional<FileKind> identify_any(std::string_view start) {
  const std::optional<Format> format = recognise_format(start);
  if (!format) return identify_file(start);
  if (spec_of(*format).description.empty()) return std::nullopt;
  return FileKind{spec_of(*format).description, Content::kPositions,
                  "a chess net such as nnue-768 reads them"};
}

}  // namespace gradfold::chess
