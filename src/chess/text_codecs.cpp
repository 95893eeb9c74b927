// The text formats: .plain, bulletformat's text, and bare FENs.
#include <cstdlib>
#include <iterator>
#include <utility>

#include "chess/codecs.h"
#include "chess/notation.h"
#include "core/fail.h"
#include "core/text.h"

namespace gradfold::chess {
namespace {

int parse_field(std::string_view name, std::string_view text, int low, int high) {
  const std::optional<int64_t> value = parse_integer(trim(text));
  if (!value) fail("the {} is {}, not a whole number", name, quote(trim(text)));
  return checked(name, *value, low, high);
}

// A piece has the lines that start after its first byte, up to and including its `end`. So the line
// that it opens in always belongs to the piece before.
class LineDecoder : public Decoder {
 public:
  using Decoder::Decoder;

 protected:
  // Returns the next line that is not blank.
  std::optional<std::string_view> next_line() {
    place = bytes_.offset();
    if (std::exchange(mid_line_, false)) bytes_.line();
    for (;;) {
      place = bytes_.offset();
      const std::optional<std::string_view> line = bytes_.line();
      if (!line || !line->empty()) return line;
    }
  }
  bool is_past_end() const { return place > end_; }
  bool mid_line_ = bytes_.offset() > 0;
};

class PlainDecoder : public LineDecoder {
 public:
  using LineDecoder::LineDecoder;

  bool next(Record& record) override {
    const bool seeking = mid_line_;
    std::optional<std::string_view> line = next_line();
    while (seeking && line && !line->starts_with("fen ") && !is_past_end()) line = next_line();
    // A stray line is an error even past the end, since the next piece will skip it.
    if (!line || (is_past_end() && (seeking || line->starts_with("fen ")))) return false;
    record = parse_fen(value_of("fen", line), Rights::kRead);
    record.move = parse_move(value_of("move", next_line()), record.position);
    record.score = parse_field("score", value_of("score", next_line()), INT16_MIN, INT16_MAX);
    record.ply = parse_field("ply", value_of("ply", next_line()), 0, UINT16_MAX);
    record.result = parse_field("result", value_of("result", next_line()), -1, 1);
    if (next_line() != "e") fail("the record does not end with a line that holds only e");
    return true;
  }

 private:
  static std::string_view value_of(std::string_view key, std::optional<std::string_view> line) {
    if (!line) fail("the file ends before the record's {}", key);
    if (line->substr(0, line->find(' ')) != key)
      fail("a line that starts with {} is due, not {}", key, quote(*line));
    return trim(line->substr(key.size()));
  }
};

Record parse_bullet_text(std::string_view line) {
  const size_t first_bar = line.find('|');
  const size_t last_bar = line.rfind('|');
  if (first_bar == last_bar) fail("the line is not 'FEN | score | result'");
  Record record = parse_fen(line.substr(0, first_bar), Rights::kLenient);
  const int sign = record.position.mover == kWhite ? 1 : -1;
  const int score =
      parse_field("score", line.substr(first_bar + 1, last_bar - first_bar - 1), -32768, 32768);
  // A writer may or may not have turned the mark of no score to white's side.
  record.score = std::abs(score) == kNoScore
                     ? kNoScore
                     : checked("mover's score", sign * score, INT16_MIN, INT16_MAX);
  std::string_view text = trim(line.substr(last_bar + 1));
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const double result = text == "1/2" ? 0.5 : parse_number(text).value_or(-1);
  if (result != 0 && result != 0.5 && result != 1)
    fail("the result is {}, not 1.0, 0.5 or 0.0", quote(text));
  record.result = sign * static_cast<int>(2 * result - 1);
  return record;
}

Record parse_bare_fen(std::string_view line) { return parse_fen(line, Rights::kLenient); }

template <Record (*kParse)(std::string_view)>
class OneLineDecoder : public LineDecoder {
 public:
  using LineDecoder::LineDecoder;

  bool next(Record& record) override {
    const std::optional<std::string_view> line = next_line();
    if (!line || is_past_end()) return false;
    record = kParse(*line);
    return true;
  }
};

}  // namespace

std::unique_ptr<Decoder> plain_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<PlainDecoder>(bytes, end);
}

std::unique_ptr<Decoder> bullet_text_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<OneLineDecoder<parse_bullet_text>>(bytes, end);
}

std::unique_ptr<Decoder> fen_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<OneLineDecoder<parse_bare_fen>>(bytes, end);
}

void encode_plain(const Record& record, std::string& out) {
  fmt::format_to(std::back_inserter(out), "fen {}\nmove {}\nscore {}\nply {}\nresult {}\ne\n",
                 to_fen(record), to_text(record.move), record.score, record.ply, record.result);
}

void encode_bullet_text(const Record& record, std::string& out) {
  const int sign = record.position.mover == kWhite ? 1 : -1;
  fmt::format_to(std::back_inserter(out), "{} | {} | {:.1f}\n", to_fen(record), sign * record.score,
                 (sign * record.result + 1) / 2.0);
}

void encode_fen(const Record& record, std::string& out) { out += to_fen(record) + "\n"; }

}  // namespace gradfold::chess
