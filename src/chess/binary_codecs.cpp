// The formats whose records have one size: .bin and bulletformat.
#include <cstring>
#include <utility>

#include "chess/codecs.h"
#include "chess/notation.h"
#include "core/fail.h"

namespace gradfold::chess {
namespace {

// The 256 bits of a .bin position, lowest first.
struct PositionBits {
  std::array<uint8_t, 36> bytes{};
  unsigned at = 0;

  int read(unsigned count) {
    if (at + count > 256) fail("the position runs past its 32 bytes");
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at / 8], sizeof word);
    return static_cast<int>(word >> std::exchange(at, at + count) % 8 & ((1U << count) - 1));
  }
  void write(unsigned value, unsigned count) {
    for (unsigned i = 0; i < count; ++i, ++at) bytes[at / 8] |= (value >> i & 1) << at % 8;
  }
};

// .bin has the last two types of move in the other order.
constexpr int swap_type(int type) { return type < 2 ? type : 5 - type; }

}  // namespace

int checked(std::string_view name, int64_t value, int low, int high) {
  if (value < low || value > high) fail("the {} is {}, not from {} to {}", name, value, low, high);
  return static_cast<int>(value);
}

void check_move(const Record& record) {
  if (!record.move.is_none() && !is_possible(record.position, record.move))
    fail("the position {} does not have the move stored with it", to_fen(record));
}

Record decode_packed(std::string_view bytes) {
  PositionBits bits;
  std::memcpy(bits.bytes.data(), bytes.data(), 32);
  Record record;
  Position& position = record.position;
  position.mover = bits.read(1);
  const int white_king = bits.read(6);
  const int black_king = bits.read(6);
  if (white_king == black_king) fail("both kings are on one square");
  position.put(white_king, piece_of(kKing, kWhite));
  position.put(black_king, piece_of(kKing, kBlack));
  for (int index = 0; index < 64; ++index) {
    if (position.board[index ^ 56] != kEmpty || bits.read(1) == 0) continue;
    const int code = bits.read(4);
    position.put(index ^ 56, piece_of(checked("kind of a piece", code % 8, 0, kQueen), code / 8));
  }
  for (const int corner : kCorners) position.castling |= bits.read(1) != 0 ? bit(corner) : 0;
  if (bits.read(1) != 0) position.en_passant = bits.read(6);
  position.halfmove_clock = bits.read(6);
  record.fullmove = bits.read(16);
  position.halfmove_clock += 64 * bits.read(1);
  position.settle();
  require_standard_castling(position);

  const auto move = load<uint16_t>(bytes, 34);
  const auto type = static_cast<Move::Type>(swap_type(move >> 14));
  record.move = {static_cast<uint8_t>(move >> 6 & 63), static_cast<uint8_t>(move & 63), type,
                 static_cast<uint8_t>(type == Move::Type::kPromotion ? move >> 12 & 3 : 0)};
  record.score = load<int16_t>(bytes, 32);
  record.ply = load<uint16_t>(bytes, 36);
  record.result = checked("result", load<int8_t>(bytes, 38), -1, 1);
  check_move(record);
  return record;
}

void encode_packed(const Record& record, std::string& out) {
  const Position& position = record.position;
  PositionBits bits;
  bits.write(position.mover, 1);
  bits.write(position.king(kWhite), 6);
  bits.write(position.king(kBlack), 6);
  for (int index = 0; index < 64; ++index) {
    const Piece piece = position.board[index ^ 56];
    if (piece == kEmpty) {
      bits.write(0, 1);
    } else if (piece / 2 != kKing) {
      bits.write(1 + piece / 2 * 2 + piece % 2 * 16, 5);
    }
  }
  for (const int corner : kCorners) bits.write(position.castling >> corner & 1, 1);
  const bool en_passant = position.en_passant != kNoSquare;
  bits.write(en_passant ? 1 + 2 * position.en_passant : 0, en_passant ? 7 : 1);
  bits.write(checked("halfmove clock", position.halfmove_clock, 0, 127), 6);
  bits.write(record.fullmove, 16);
  bits.write(position.halfmove_clock / 64, 1);
  out.append(reinterpret_cast<const char*>(bits.bytes.data()), 32);

  const Move move = record.move;
  append<int16_t>(out, record.score);
  append<uint16_t>(out, move.to | move.from << 6 | move.promotion << 12 |
                            swap_type(static_cast<int>(move.type)) << 14);
  append<uint16_t>(out, checked("ply", record.ply, 0, UINT16_MAX));
  append<int8_t>(out, record.result);
  append<uint8_t>(out, 255);
}

// bulletformat stores the board from the mover's side, so the mover is read as white.
Record decode_bullet(std::string_view bytes) {
  Record record;
  Position& position = record.position;
  for_each_nibble(bytes, [&](int square, int code) {
    position.put(square, piece_of(checked("kind of a piece", code % 8, 0, kKing), code / 8));
  });
  position.settle();
  if (load<uint8_t>(bytes, 27) != position.king(kWhite) ||
      load<uint8_t>(bytes, 28) != (position.king(kBlack) ^ 56)) {
    fail("the king squares do not agree with the board");
  }
  record.score = load<int16_t>(bytes, 24);
  record.result = checked("result", load<uint8_t>(bytes, 26), 0, 2) - 1;
  return record;
}

void encode_bullet(const Record& record, std::string& out) {
  const Position& position = record.position;
  const int flip = 56 * position.mover;
  const Bitboard occupied =
      flip != 0 ? __builtin_bswap64(position.occupied()) : position.occupied();
  std::array<uint8_t, 16> nibbles{};
  size_t index = 0;
  for (Bitboard squares = occupied; squares != 0; ++index) {
    const Piece piece = position.board[pop_square(squares) ^ flip];
    nibbles[index / 2] |= (piece / 2 + 8 * (piece % 2 ^ position.mover)) << (index % 2 * 4);
  }
  append(out, occupied);
  append(out, nibbles);
  append<int16_t>(out, record.score);
  append<uint8_t>(out, record.result + 1);
  append<uint8_t>(out, position.king(position.mover) ^ flip);
  append<uint8_t>(out, position.king(position.mover ^ 1) ^ flip ^ 56);
  out.append(3, '\0');
}

}  // namespace gradfold::chess
