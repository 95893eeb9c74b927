// The formats of positions, and what each can hold.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "chess/codecs.h"

namespace gradfold::chess {

enum class Format {
  kBinpack,
  kPacked,
  kPlain,
  kBullet,
  kBulletText,
  kFens,
  kViri,
  kMarlin,
  kPgn,
  kEpd,
  kFenResult,
};

struct FormatSpec {
  // What it can hold, as bits.
  enum Trait : unsigned { kText = 1, kMoves = 2, kChess960 = 4, kUnscored = 8, kUnfinished = 16 };

  std::string_view name;
  std::string_view description;  // to follow "it is"; empty if a table could look the same
  std::string_view suffixes;
  unsigned traits;
  size_t record_bytes;  // 0 where they vary
  MakeDecoder decoder;
  // One of these two is set, unless the format cannot be written.
  void (*encode)(const Record&, std::string&) = nullptr;
  std::unique_ptr<Encoder> (*encoder)() = nullptr;  // for records that form games
  bool (*skip_game)(ByteWindow&) = nullptr;         // set if its pieces must be whole games

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const FormatSpec> format_specs();  // in the order of the enum
inline const FormatSpec& spec_of(Format format) {
  return format_specs()[static_cast<size_t>(format)];
}

// Throws for an unknown name.
Format format_named(const std::string& name);
// It looks past .gz and .zst.
std::optional<Format> format_of_suffix(std::string_view path);

}  // namespace gradfold::chess
