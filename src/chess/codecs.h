// The record formats. Errors say what is wrong, and leave it to the caller to say where.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "chess/byte_window.h"
#include "chess/position.h"
#include "core/fail.h"

namespace gradfold::chess {

// What a file holds in place of a score, for a position that was not searched.
inline constexpr int kNoScore = 32002;
inline bool has_score(const Record& record) { return record.score != kNoScore; }

template <class T>
T load(std::string_view bytes, size_t at) {
  T value;
  std::memcpy(&value, &bytes[at], sizeof value);
  return value;
}

template <class T>
void append(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Reads one piece of a file: the records that start from the window's offset up to `end`.
class Decoder {
 public:
  Decoder(ByteWindow& bytes, uint64_t end) : bytes_(bytes), end_(end) {}
  virtual ~Decoder() = default;

  // Returns false after the last. `record` is as the call before left it.
  virtual bool next(Record& record) = 0;

  uint64_t place = 0;  // the offset of what is being read

 protected:
  ByteWindow& bytes_;
  uint64_t end_;
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // These append to `out` whatever is complete.
  virtual void add(const Record& record, std::string& out) = 0;
  virtual void finish(std::string& out) = 0;
};

using MakeDecoder = std::unique_ptr<Decoder> (*)(ByteWindow& bytes, uint64_t end);

// The pieces of a .binpack file are its chunks.
inline constexpr size_t kChunkHeaderBytes = 8;
uint32_t chunk_length(std::string_view header);
std::unique_ptr<Decoder> binpack_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Encoder> binpack_encoder();

// .bin ("packed") and bulletformat have records of one size.
inline constexpr size_t kPackedBytes = 40;
inline constexpr size_t kBulletBytes = 32;
Record decode_packed(std::string_view bytes);
// Calls visit(square, nibble) for each piece of a board that begins as bulletformat's does.
void for_each_nibble(std::string_view bytes, const auto& visit) {
  auto squares = load<Bitboard>(bytes, 0);
  if (std::popcount(squares) > 32) fail("there are more than 32 pieces");
  for (size_t index = 0; squares != 0; ++index)
    visit(pop_square(squares), load<uint8_t>(bytes, 8 + index / 2) >> (index % 2 * 4) & 15);
}

Record decode_bullet(std::string_view bytes);
void encode_packed(const Record& record, std::string& out);
void encode_bullet(const Record& record, std::string& out);

// marlinformat's records are boards. A game of viriformat is a board, its moves and an end mark.
inline constexpr size_t kMarlinBytes = 32;
Record decode_marlin(std::string_view bytes);
void encode_marlin(const Record& record, std::string& out);
std::unique_ptr<Decoder> viri_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Encoder> viri_encoder();
// Whether the bytes start with a board, and then the end of a game or a move that it has.
bool starts_viri_game(std::string_view bytes);

// The pieces of viriformat and PGN are whole games. These two pass over one, however damaged, and
// return false at the end of the file.
bool skip_viri_game(ByteWindow& bytes);
bool skip_pgn_game(ByteWindow& bytes);
std::unique_ptr<Decoder> pgn_decoder(ByteWindow& bytes, uint64_t end);

// The pieces of any other text file may start anywhere.
std::unique_ptr<Decoder> plain_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Decoder> bullet_text_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Decoder> fen_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Decoder> epd_decoder(ByteWindow& bytes, uint64_t end);
std::unique_ptr<Decoder> fen_result_decoder(ByteWindow& bytes, uint64_t end);
void encode_plain(const Record& record, std::string& out);
void encode_bullet_text(const Record& record, std::string& out);
void encode_fen(const Record& record, std::string& out);

// 1 where white moves and otherwise −1, which turns white's score or result into the mover's.
inline int white_sign(const Record& record) { return record.position.mover == kWhite ? 1 : -1; }
// White's result as 1, 0 or −1, from "1-0", "1/2-1/2", "0-1", "1.0", "0.5", "1/2" and the like.
std::optional<int> parse_result(std::string_view text);

// Throws unless the record's move is none or a possible one.
void check_move(const Record& record);
// Throws unless `value` is from `low` to `high`.
int checked(std::string_view name, int64_t value, int low, int high);

}  // namespace gradfold::chess
