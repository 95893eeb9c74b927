// marlinformat and viriformat, which share a board of 32 bytes. Scores and results are white's.
#include <algorithm>

#include "chess/codecs.h"
#include "core/fail.h"

namespace gradfold::chess {
namespace {

constexpr int kCastlingRook = 6;  // in place of a kind
constexpr size_t kPairBytes = 4;  // a move and its score

// The format's numbers for the types of move, by Move::Type. The table is its own inverse.
constexpr std::array kViriTypes{0, 3, 2, 1};

// −32768 has no opposite in 16 bits.
int for_other_side(int score, int sign) { return std::min(sign * score, INT16_MAX); }

Move decode_viri_move(uint16_t bits) {
  const auto type = static_cast<Move::Type>(kViriTypes[bits >> 14]);
  return {static_cast<uint8_t>(bits & 63), static_cast<uint8_t>(bits >> 6 & 63), type,
          static_cast<uint8_t>(type == Move::Type::kPromotion ? bits >> 12 & 3 : 0)};
}

class ViriDecoder : public Decoder {
 public:
  using Decoder::Decoder;

  bool next(Record& record) override {
    if (is_in_game_) record.play();
    for (;; is_in_game_ = false) {
      if (!is_in_game_) {
        if (bytes_.offset() >= end_) return false;
        record = decode_marlin(take(kMarlinBytes));
      }
      const std::string_view pair = take(kPairBytes);
      if (load<uint32_t>(pair, 0) == 0) continue;
      record.move = decode_viri_move(load<uint16_t>(pair, 0));
      record.score = for_other_side(load<int16_t>(pair, 2), white_sign(record));
      if (record.move.is_none()) fail("a game holds a score with no move");
      check_move(record);
      return is_in_game_ = true;
    }
  }

 private:
  std::string_view take(size_t count) {
    place = bytes_.offset();
    const std::string_view bytes = bytes_.peek(count);
    if (bytes.size() < count) fail("the file ends within a game");
    bytes_.skip(count);
    return bytes;
  }

  bool is_in_game_ = false;
};

class ViriEncoder : public Encoder {
 public:
  void add(const Record& record, std::string& out) override {
    if (!last_.leads_to(record)) {
      finish(out);
      Record start = record;
      start.score = 0;
      encode_marlin(start, out);
    }
    const Move move = record.move;
    append<uint16_t>(out, move.from | move.to << 6 | move.promotion << 12 |
                              kViriTypes[static_cast<size_t>(move.type)] << 14);
    append<int16_t>(out, for_other_side(record.score, white_sign(record)));
    last_ = record;
  }

  void finish(std::string& out) override {
    if (!last_.move.is_none()) out.append(kPairBytes, '\0');
  }

 private:
  Record last_;
};

}  // namespace

Record decode_marlin(std::string_view bytes) {
  Record record;
  Position& position = record.position;
  for_each_nibble(bytes, [&](int square, int code) {
    const int kind = checked("kind of a piece", code % 8, 0, kCastlingRook);
    position.put(square, piece_of(kind == kCastlingRook ? kRook : kind, code / 8));
    position.castling |= kind == kCastlingRook ? bit(square) : 0;
  });
  position.mover = load<uint8_t>(bytes, 24) >> 7;
  position.en_passant = load<uint8_t>(bytes, 24) & 127;
  if (position.en_passant != kNoSquare && position.en_passant / 8 != 2 &&
      position.en_passant / 8 != 5)
    fail("the en-passant square is not on the third or sixth rank");
  position.halfmove_clock = load<uint8_t>(bytes, 25);
  position.settle();
  record.fullmove = std::max<int>(load<uint16_t>(bytes, 26), 1);
  record.ply = 2 * (record.fullmove - 1) + position.mover;
  record.score = for_other_side(load<int16_t>(bytes, 28), white_sign(record));
  record.result = white_sign(record) * (checked("result", load<uint8_t>(bytes, 30), 0, 2) - 1);
  return record;
}

void encode_marlin(const Record& record, std::string& out) {
  const Position& position = record.position;
  std::array<uint8_t, 16> nibbles{};
  size_t index = 0;
  for (Bitboard squares = position.occupied(); squares != 0; ++index) {
    const int square = pop_square(squares);
    const Piece piece = position.board[square];
    const int kind = (position.castling & bit(square)) != 0 ? kCastlingRook : piece / 2;
    nibbles[index / 2] |= (kind + 8 * (piece % 2)) << (index % 2 * 4);
  }
  append(out, position.occupied());
  append(out, nibbles);
  append<uint8_t>(out, position.en_passant | position.mover << 7);
  append<uint8_t>(out, checked("halfmove clock", position.halfmove_clock, 0, UINT8_MAX));
  append<uint16_t>(out, checked("move number", record.fullmove, 0, UINT16_MAX));
  append<int16_t>(out, for_other_side(record.score, white_sign(record)));
  append<uint8_t>(out, white_sign(record) * record.result + 1);
  append<uint8_t>(out, 0);
}

bool starts_viri_game(std::string_view bytes) try {
  if (bytes.size() < kMarlinBytes + kPairBytes) return false;
  const Position start = decode_marlin(bytes).position;
  return load<uint32_t>(bytes, kMarlinBytes) == 0 ||
         is_possible(start, decode_viri_move(load<uint16_t>(bytes, kMarlinBytes)));
} catch (const Error&) {
  return false;
}

bool skip_viri_game(ByteWindow& bytes) {
  constexpr size_t kUsualGameBytes = 128 * kPairBytes;
  bytes.skip(bytes.peek(kMarlinBytes).size());
  for (std::string_view ahead; !(ahead = bytes.peek(kUsualGameBytes)).empty();
       bytes.skip(ahead.size())) {
    for (size_t at = 0; at + kPairBytes <= ahead.size(); at += kPairBytes) {
      if (load<uint32_t>(ahead, at) != 0) continue;
      bytes.skip(at + kPairBytes);
      return true;
    }
  }
  return false;
}

std::unique_ptr<Decoder> viri_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<ViriDecoder>(bytes, end);
}

std::unique_ptr<Encoder> viri_encoder() { return std::make_unique<ViriEncoder>(); }

}  // namespace gradfold::chess
