// .binpack: chunks of chains, each a whole record and then the moves and scores that follow it.
#include <algorithm>

#include "chess/codecs.h"
#include "chess/notation.h"
#include "core/fail.h"

namespace gradfold::chess {
namespace {

constexpr std::string_view kMagic = "BINP";
constexpr size_t kStemBytes = 34;     // with the count of the records that follow
constexpr size_t kMostLinkBytes = 4;  // 5 + 5 + 20 bits
constexpr size_t kUsualChunkBytes = size_t{1} << 20;
constexpr size_t kMostChunkBytes = size_t{100} << 20;

// The codes for a square that follow those of the twelve plain pieces.
enum Nibble { kPawnInPassing = 12, kWhiteCastler, kBlackCastler, kBlackKingToMove };

unsigned zigzag(int value) { return value >= 0 ? 2 * value : -2 * value - 1; }
int unzigzag(unsigned code) { return static_cast<int>(code >> 1) ^ -static_cast<int>(code & 1); }
int index_bits(int choices) {
  return std::bit_width(static_cast<unsigned>(std::max(choices, 1) - 1));
}

// Reads each byte from its highest bit down.
class BitReader {
 public:
  BitReader() = default;
  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}

  // `count` is at most 32.
  unsigned read(int count) {
    while (held_ < count) {
      if (used_ == bytes_.size()) fail("a chain runs past the end of its chunk");
      bits_ = bits_ << 8 | static_cast<uint8_t>(bytes_[used_++]);
      held_ += 8;
    }
    held_ -= count;
    return static_cast<unsigned>(bits_ >> held_ & ((uint64_t{1} << count) - 1));
  }
  size_t bytes_used() const { return used_; }

 private:
  std::string_view bytes_;
  size_t used_ = 0;
  uint64_t bits_ = 0;
  int held_ = 0;
};

class BitWriter {
 public:
  void write(uint64_t value, int count) {
    for (; count > 0; --count, free_ = (free_ + 7) % 8) {
      if (free_ == 0) bytes += '\0';
      bytes.back() =
          static_cast<char>(bytes.back() | (value >> (count - 1) & 1) << (free_ + 7) % 8);
    }
  }
  void end_byte() { free_ = 0; }

  std::string bytes;

 private:
  int free_ = 0;  // bits left in the last byte
};

// Turns a record into the next of its chain, all but the move and the score, which a link stores.
void advance(Record& record) {
  record.play();
  record.fullmove = record.ply / 2 + 1;
}

Position read_board(BitReader& bits) {
  const Bitboard high = bits.read(32);
  Bitboard squares = high << 32 | bits.read(32);
  Position position;
  for (unsigned index = 0, pair = 0; index < 32; ++index, pair >>= 4) {
    if (index % 2 == 0) pair = bits.read(8);
    if (squares == 0) continue;
    const int square = pop_square(squares);
    auto piece = static_cast<Piece>(pair & 15);
    if (piece == kPawnInPassing) {
      if (square < 24 || square >= 40)
        fail("an en-passant pawn is not on the fourth or fifth rank");
      piece = piece_of(kPawn, square / 32);
      position.en_passant = square < 32 ? square - 8 : square + 8;
    } else if (piece == kBlackKingToMove) {
      piece = piece_of(kKing, kBlack);
      position.mover = kBlack;
    } else if (piece > kPawnInPassing) {
      piece = piece_of(kRook, piece - kWhiteCastler);
      position.castling |= bit(square);
    }
    position.put(square, piece);
  }
  if (squares != 0) fail("there are more than 32 pieces");
  position.settle();
  require_standard_castling(position);
  return position;
}

Record read_stem(BitReader& bits) {
  Record record;
  record.position = read_board(bits);
  const auto field = [&](int count) { return static_cast<uint8_t>(bits.read(count)); };
  record.move.type = static_cast<Move::Type>(field(2));
  record.move.from = field(6);
  record.move.to = field(6);
  record.move.promotion = field(2);
  if (record.move.type != Move::Type::kPromotion) record.move.promotion = 0;
  record.score = unzigzag(bits.read(16));
  record.result = checked("result", unzigzag(bits.read(2)), -1, 1);
  record.ply = static_cast<int>(bits.read(14));
  record.fullmove = record.ply / 2 + 1;
  record.position.halfmove_clock = static_cast<int>(bits.read(16));
  check_move(record);
  return record;
}

void write_stem(const Record& record, BitWriter& bits) {
  const Position& position = record.position;
  std::array<uint8_t, 16> nibbles{};
  size_t index = 0;
  for (Bitboard squares = position.occupied(); squares != 0; ++index) {
    const int square = pop_square(squares);
    int code = position.board[square];
    if ((square ^ 8) == position.en_passant) code = kPawnInPassing;
    if ((position.castling & bit(square)) != 0) code = kWhiteCastler + code % 2;
    if (code == piece_of(kKing, kBlack) && position.mover == kBlack) code = kBlackKingToMove;
    nibbles[index / 2] |= code << (index % 2 * 4);
  }
  bits.write(position.occupied(), 64);
  for (const uint8_t pair : nibbles) bits.write(pair, 8);
  bits.write(static_cast<unsigned>(record.move.type), 2);
  bits.write(record.move.from, 6);
  bits.write(record.move.to, 6);
  bits.write(record.move.promotion, 2);
  bits.write(zigzag(record.score), 16);
  bits.write(zigzag(record.result), 2);
  bits.write(checked("ply", record.ply, 0, 16383), 14);
  bits.write(checked("halfmove clock", position.halfmove_clock, 0, UINT16_MAX), 16);
}

void read_link(BitReader& bits, Record& record) {
  if (record.move.is_none()) fail("a chain goes on from a record with no move");
  advance(record);
  const Position& position = record.position;
  const auto choose = [&](int choices) {
    const auto index = static_cast<int>(bits.read(index_bits(choices)));
    if (index >= choices) fail("a chain holds a move that its position does not have");
    return index;
  };
  const Bitboard ours = position.colours[position.mover];
  const Choices choices(position, nth_square(ours, choose(std::popcount(ours))));
  record.move = choices[choose(choices.size())];
  if ((position.kinds[kKing] & bit(record.move.to)) != 0) fail("a chain's move takes a king");
  if (record.move.type == Move::Type::kCastling && !position.has_room_to_castle(record.move))
    fail("a chain's move castles through a piece");
  unsigned change = 0;
  for (unsigned shift = 0, group = 16; group >= 16; shift += 4) {
    if (shift == 16) fail("a chain holds a score of more than 16 bits");
    group = bits.read(5);
    change |= (group & 15) << shift;
  }
  record.score = static_cast<int16_t>(unzigzag(change) - record.score);
}

void write_link(const Record& record, int last_score, BitWriter& bits) {
  const Bitboard ours = record.position.colours[record.position.mover];
  const Choices choices(record.position, record.move.from);
  bits.write(std::popcount(ours & (bit(record.move.from) - 1)), index_bits(std::popcount(ours)));
  bits.write(choices.index_of(record.move), index_bits(choices.size()));
  unsigned change = zigzag(static_cast<int16_t>(record.score + last_score));
  for (; change > 15; change >>= 4) bits.write(16 | (change & 15), 5);
  bits.write(change, 5);
}

class BinpackDecoder : public Decoder {
 public:
  using Decoder::Decoder;

  bool next(Record& record) override {
    if (links_ > 0) {
      --links_;
      place = bytes_.offset() + bits_.bytes_used();
      read_link(bits_, record);
      return true;
    }
    bytes_.skip(bits_.bytes_used());
    bits_ = {};
    place = bytes_.offset();
    if (end_ - place < kStemBytes) return false;
    BitReader stem(bytes_.peek(kStemBytes));
    record = read_stem(stem);
    links_ = stem.read(16);
    bytes_.skip(kStemBytes);
    bits_ = BitReader(bytes_.peek(std::min(links_ * kMostLinkBytes, end_ - bytes_.offset())));
    return true;
  }

 private:
  BitReader bits_;
  size_t links_ = 0;  // left in this chain
};

class BinpackEncoder : public Encoder {
 public:
  void add(const Record& record, std::string& out) override {
    if (continues_chain(record)) {
      write_link(record, last_.score, chunk_);
      ++links_;
      chunk_.bytes[count_at_] = static_cast<char>(links_ >> 8);
      chunk_.bytes[count_at_ + 1] = static_cast<char>(links_);
    } else {
      if (chunk_.bytes.size() >= kUsualChunkBytes) finish(out);
      chunk_.end_byte();
      write_stem(record, chunk_);
      count_at_ = chunk_.bytes.size();
      chunk_.write(links_ = 0, 16);
    }
    last_ = record;
  }

  void finish(std::string& out) override {
    if (chunk_.bytes.empty()) return;
    const auto length = static_cast<uint32_t>(chunk_.bytes.size());
    out.append(kMagic).append(reinterpret_cast<const char*>(&length), sizeof length);
    out += chunk_.bytes;
    chunk_.bytes.clear();
  }

 private:
  bool continues_chain(const Record& record) const {
    return !record.move.is_none() && links_ < UINT16_MAX && last_.leads_to(record);
  }

  BitWriter chunk_;
  Record last_;
  size_t count_at_ = 0;
  unsigned links_ = 0;
};

}  // namespace

uint32_t chunk_length(std::string_view header) {
  if (header.size() < kChunkHeaderBytes) fail("the file ends within a chunk's header");
  if (!header.starts_with(kMagic)) fail("a chunk does not start with BINP");
  const auto length = load<uint32_t>(header, kMagic.size());
  if (length > kMostChunkBytes) fail("a chunk claims {} bytes, over the limit of 100 MiB", length);
  return length;
}

std::unique_ptr<Decoder> binpack_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<BinpackDecoder>(bytes, end);
}

std::unique_ptr<Encoder> binpack_encoder() { return std::make_unique<BinpackEncoder>(); }

}  // namespace gradfold::chess
