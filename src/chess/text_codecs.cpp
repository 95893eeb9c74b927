// The text formats of one position to a record: .plain, bulletformat's text, EPD and FENs.
#include <algorithm>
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

void set_white_score(Record& record, std::string_view text) {
  const int score = parse_field("score", text, -32768, 32768);
  // A writer may or may not have turned the mark of no score to white's side.
  record.score = std::abs(score) == kNoScore
                     ? kNoScore
                     : checked("mover's score", white_sign(record) * score, INT16_MIN, INT16_MAX);
}

void set_white_result(Record& record, std::string_view text) {
  text = trim(text);
  if (text.size() > 1 &&
      (text.front() == '[' ? text.back() == ']' : text.front() == '"' && text.back() == '"'))
    text = trim(text.substr(1, text.size() - 2));
  const std::optional<int> result = parse_result(text);
  if (!result) fail("the result is {}, not 1.0, 0.5 or 0.0, nor 1-0, 1/2-1/2 or 0-1", quote(text));
  record.result = white_sign(record) * *result;
  record.has_result = true;
}

Record parse_bullet_text(std::string_view line) {
  const size_t first_bar = line.find('|');
  const size_t last_bar = line.rfind('|');
  if (first_bar == last_bar) fail("the line is not 'FEN | score | result'");
  Record record = parse_fen(line.substr(0, first_bar), Rights::kLenient);
  set_white_score(record, line.substr(first_bar + 1, last_bar - first_bar - 1));
  set_white_result(record, line.substr(last_bar + 1));
  return record;
}

Record parse_bare_fen(std::string_view line) {
  Record record = parse_fen(line, Rights::kLenient);
  record.score = kNoScore;
  record.has_result = false;
  return record;
}

Record parse_fen_result(std::string_view line) {
  const size_t open = line.find('[');
  const size_t close = line.find(']');
  if (close == std::string_view::npos || open > close) fail("the line is not 'FEN [result] score'");
  Record record = parse_bare_fen(line.substr(0, open));
  set_white_result(record, line.substr(open, close + 1 - open));
  if (close + 1 < line.size()) set_white_score(record, line.substr(close + 1));
  return record;
}

// Four fields of a FEN, or all six, and then operations that each end with a semicolon.
Record parse_epd(std::string_view line) {
  std::string_view rest = line;
  for (int field = 0; field < 6; ++field) {
    std::string_view ahead = rest;
    if (const std::string_view word = next_word(ahead); field >= 4 && !parse_integer(word)) break;
    rest = ahead;
  }
  std::string_view fen = line.substr(0, line.size() - rest.size());
  if (const size_t end = fen.find(';'); end != std::string_view::npos) {
    rest = line.substr(end);
    fen = line.substr(0, end);
  }
  Record record = parse_bare_fen(fen);
  while (!rest.empty()) {
    size_t end = 0;
    for (bool is_quoted = false; end < rest.size() && (is_quoted || rest[end] != ';'); ++end)
      is_quoted = is_quoted != (rest[end] == '"');
    std::string_view operand = rest.substr(0, end);
    rest.remove_prefix(std::min(end + 1, rest.size()));
    const std::string_view name = next_word(operand);
    if (name == "c9" && trim(operand) != "\"*\"") set_white_result(record, operand);
    if (name == "ce") record.score = parse_field("score", operand, INT16_MIN, INT16_MAX);
    if (name == "hmvc")
      record.position.halfmove_clock = parse_field("halfmove clock", operand, 0, UINT16_MAX);
    if (name != "fmvn") continue;
    record.fullmove = parse_field("move number", operand, 0, UINT16_MAX);
    record.ply = 2 * std::max(record.fullmove - 1, 0) + record.position.mover;
  }
  return record;
}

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

std::unique_ptr<Decoder> epd_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<OneLineDecoder<parse_epd>>(bytes, end);
}

std::unique_ptr<Decoder> fen_result_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<OneLineDecoder<parse_fen_result>>(bytes, end);
}

std::optional<int> parse_result(std::string_view text) {
  const double share = text == "1-0"                        ? 1
                       : text == "0-1"                      ? 0
                       : text == "1/2-1/2" || text == "1/2" ? 0.5
                                                            : parse_number(text).value_or(-1);
  if (share != 0 && share != 0.5 && share != 1) return std::nullopt;
  return static_cast<int>(2 * share - 1);
}

void encode_plain(const Record& record, std::string& out) {
  fmt::format_to(std::back_inserter(out), "fen {}\nmove {}\nscore {}\nply {}\nresult {}\ne\n",
                 to_fen(record), to_text(record.move), record.score, record.ply, record.result);
}

void encode_bullet_text(const Record& record, std::string& out) {
  const int sign = white_sign(record);
  fmt::format_to(std::back_inserter(out), "{} | {} | {:.1f}\n", to_fen(record), sign * record.score,
                 (sign * record.result + 1) / 2.0);
}

void encode_fen(const Record& record, std::string& out) { out += to_fen(record) + "\n"; }

}  // namespace gradfold::chess
