#include "chess/formats.h"

#include <vector>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold::chess {
namespace {

template <size_t kBytes, Record (*kDecode)(std::string_view)>
class FixedDecoder : public Decoder {
 public:
  using Decoder::Decoder;
  static std::unique_ptr<Decoder> make(ByteWindow& bytes, uint64_t end) {
    return std::make_unique<FixedDecoder>(bytes, end);
  }

  bool next(Record& record) override {
    place = bytes_.offset();
    if (place >= end_) return false;
    const std::string_view bytes = bytes_.peek(kBytes);
    if (bytes.size() < kBytes) fail("the file ends within a record of {} bytes", kBytes);
    record = kDecode(bytes);
    bytes_.skip(kBytes);
    return true;
  }
};

using enum FormatSpec::Trait;

// Other readers of the formats without kUnscored would take the mark of no score for a win.
constexpr std::array kFormats{
    FormatSpec{"binpack", "chess positions in the format binpack", ".binpack", kMoves | kUnscored,
               0, binpack_decoder, nullptr, binpack_encoder},
    FormatSpec{"bin", "chess positions in the format bin", ".bin", kMoves | kUnscored, kPackedBytes,
               FixedDecoder<kPackedBytes, decode_packed>::make, encode_packed},
    FormatSpec{"plain", "chess positions in the format plain", ".plain", kText | kMoves | kUnscored,
               0, plain_decoder, encode_plain},
    FormatSpec{"bullet", "chess positions in bulletformat", ".bullet .bf", kChess960, kBulletBytes,
               FixedDecoder<kBulletBytes, decode_bullet>::make, encode_bullet},
    FormatSpec{"bullet-text", "", ".txt", kText | kChess960, 0, bullet_text_decoder,
               encode_bullet_text},
    FormatSpec{"fen", "", ".fen .fens", kText | kChess960 | kUnscored | kUnfinished, 0, fen_decoder,
               encode_fen},
    FormatSpec{"viri", "chess games in viriformat", ".vf .viri", kMoves | kChess960, 0,
               viri_decoder, nullptr, viri_encoder, skip_viri_game},
    FormatSpec{"marlin", "chess positions in marlinformat", ".marlin", kChess960, kMarlinBytes,
               FixedDecoder<kMarlinBytes, decode_marlin>::make, encode_marlin},
    FormatSpec{"pgn", "chess games in PGN", ".pgn",
               kText | kMoves | kChess960 | kUnscored | kUnfinished, 0, pgn_decoder, nullptr,
               nullptr, skip_pgn_game},
    FormatSpec{"epd", "", ".epd", kText | kChess960 | kUnscored | kUnfinished, 0, epd_decoder},
    FormatSpec{"fen-result", "", ".book", kText | kChess960 | kUnscored, 0, fen_result_decoder},
};

}  // namespace

std::span<const FormatSpec> format_specs() { return kFormats; }

Format format_named(const std::string& name) {
  std::vector<std::string> names;
  for (const FormatSpec& spec : kFormats) {
    if (spec.name == name) return static_cast<Format>(names.size());
    names.emplace_back(spec.name);
  }
  fail_usage("unknown format {}; {}", quote(name), suggest(name, names));
}

std::optional<Format> format_of_suffix(std::string_view path) {
  if (path.ends_with(".gz") || path.ends_with(".zst")) path = path.substr(0, path.rfind('.'));
  for (size_t index = 0; index < kFormats.size(); ++index) {
    for (const std::string& suffix : split(kFormats[index].suffixes, ' ')) {
      if (path.ends_with(suffix)) return static_cast<Format>(index);
    }
  }
  return std::nullopt;
}

}  // namespace gradfold::chess
