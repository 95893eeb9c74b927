// PGN, with the scores that match runners and Lichess write in its comments.
#include <algorithm>
#include <cmath>
#include <vector>

#include "chess/codecs.h"
#include "chess/notation.h"
#include "core/fail.h"
#include "core/text.h"
#include "core/unicode.h"

namespace gradfold::chess {
namespace {

constexpr int kMateScore = 32000;  // less the distance to the mate
constexpr int kLargestPlainScore = 31000;
constexpr size_t kLongestToken = size_t{1} << 20;

struct PgnToken {
  enum Kind { kEnd, kTag, kComment, kOpen, kClose, kWord, kUnclosed };

  Kind kind = kEnd;
  std::string_view text = {};  // without its brackets; it lasts until the window moves
  size_t bytes = 0;
};

// Returns the first bytes of the window up to and with the one at find_end(bytes), or nothing.
template <class FindEnd>
std::string_view peek_until(ByteWindow& bytes, const FindEnd& find_end) {
  for (size_t count = 256;; count *= 16) {
    const std::string_view ahead = bytes.peek(count);
    if (const size_t end = find_end(ahead); end != std::string_view::npos)
      return ahead.substr(0, end + 1);
    if (ahead.size() < count || count >= kLongestToken) return {};
  }
}

// Passes over white space, and returns the next token without taking it.
PgnToken peek_token(ByteWindow& bytes) {
  std::string_view ahead;
  for (size_t blank = 1; blank > 0; bytes.skip(blank)) {
    ahead = bytes.peek(64);
    // Files that were joined may each bring a byte-order mark.
    blank = std::min(ahead.find_first_not_of(" \t\r\n\x1a"), ahead.size()) +
            (ahead.size() - without_byte_order_mark(ahead).size());
  }
  if (ahead.empty()) return {};
  const char first = ahead.front();
  if (first == '(' || first == ')')
    return {first == '(' ? PgnToken::kOpen : PgnToken::kClose, {}, 1};
  if (first != '{' && first != '[' && first != ';' && first != '%') {
    const size_t end = std::min(ahead.find_first_of(" \t\r\n{[();$", 1), ahead.size());
    return {PgnToken::kWord, ahead.substr(0, end), end};
  }
  const std::string_view whole = peek_until(bytes, [&](std::string_view text) {
    if (first == '{') return text.find('}');
    if (first != '[') return text.find_first_of("\r\n");
    // A tag's value may hold a bracket, and some writers leave its quotes unescaped.
    const size_t quotes = text.find("\"]");
    const size_t line_end = text.find_first_of("\r\n");
    return quotes < line_end ? quotes + 1 : text.substr(0, line_end).rfind(']');
  });
  if (whole.empty() && first != '{' && first != '[')
    return {PgnToken::kComment, {}, bytes.peek(kLongestToken).size()};  // the file's last line
  if (whole.empty()) return {PgnToken::kUnclosed, {}, 1};
  return {first == '[' ? PgnToken::kTag : PgnToken::kComment, whole.substr(1, whole.size() - 2),
          whole.size()};
}

bool ends_game(std::string_view word) {
  return word == "*" || word == "1-0" || word == "0-1" || word == "1/2-1/2";
}

// Reads pawns such as "+0.31", or a mate such as "-M5" or "#-5", as centipawns.
std::optional<int> parse_evaluation(std::string_view text) {
  const size_t mark = text.find_first_of("M#");
  if (mark != std::string_view::npos && mark > 1) return std::nullopt;
  const std::optional<double> number = parse_number(text.substr(mark + 1));
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (mark == std::string_view::npos)
    return static_cast<int>(
        std::clamp<double>(std::round(100 * *number), -kLargestPlainScore, kLargestPlainScore));
  const auto distance =
      static_cast<int>(std::min<double>(std::fabs(*number), kMateScore - kLargestPlainScore - 1));
  return (text.find('-') != std::string_view::npos ? -1 : 1) * (kMateScore - distance);
}

// A match runner starts its comment with the score, a slash and the depth.
std::optional<int> runner_score(std::string_view comment) {
  const std::string_view word = next_word(comment);
  const size_t slash = word.find('/');
  const bool is_a_count = word.find_first_of(".M") > slash;  // such as "1/2"
  return slash == std::string_view::npos || is_a_count ? std::nullopt
                                                       : parse_evaluation(word.substr(0, slash));
}

std::optional<int> lichess_score(std::string_view comment) {
  constexpr std::string_view kKey = "[%eval";
  const size_t at = comment.find(kKey);
  if (at == std::string_view::npos) return std::nullopt;
  comment.remove_prefix(at + kKey.size());
  return parse_evaluation(trim(comment.substr(0, comment.find_first_of(",]"))));
}

// One game, as its tokens are read. Its last record is the position after the last move.
class PgnGame {
 public:
  PgnGame() { start(kStartingFen); }

  bool has_moves() const { return records.size() > 1; }

  void read_tag(std::string_view text) {
    const std::string_view name = next_word(text);
    text = trim(text);
    if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"'))
      fail("the tag {} has no value in quotes", quote(name));
    const std::string_view value = text.substr(1, text.size() - 2);
    if (name == "FEN") start(value);
    if (name == "Result") tagged_result_ = parse_result(value);
    if (name != "Variant") return;
    constexpr std::array kSameRules{"",         "standard",      "normal",        "chess",
                                    "chess960", "chess 960",     "fischerandom",  "fischerrandom",
                                    "dfrc",     "from position", "fischer random"};
    if (std::ranges::count(kSameRules, lower_case(value)) == 0)
      fail("the game is of the variant {}, and only chess and Chess960 are read", quote(value));
  }

  void read_comment(std::string_view text) {
    if (const std::optional<int> score = lichess_score(text))
      records.back().score = white_sign(records.back()) * *score;
    if (const std::optional<int> score = runner_score(text); score && has_moves())
      records[records.size() - 2].score = *score;
  }

  void read_word(std::string_view word) {
    // A move's number may be joined to it.
    const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
    if (digits == word.size() || word[digits] == '.')
      word.remove_prefix(std::min(word.find_first_not_of('.', digits), word.size()));
    if (word.find_first_not_of("!?+-=") == std::string_view::npos && word != "--") return;
    if (word.starts_with('$') || word == "e.p.") return;
    records.back().move = parse_algebraic(word, records.back().position);
    Record next = records.back();
    next.play();
    next.move = {};
    next.score = kNoScore;
    records.push_back(next);
  }

  void finish(std::string_view word) {
    const std::optional<int> written = parse_result(word);
    if (written && tagged_result_ && written != tagged_result_)
      fail("the game ends with {}, and its Result tag says otherwise", word);
    const std::optional<int> result = written ? written : tagged_result_;
    if (!has_score(records.back())) records.pop_back();
    for (Record& record : records) {
      record.has_result = result.has_value();
      record.result = white_sign(record) * result.value_or(0);
    }
  }

  std::vector<Record> records;

 private:
  void start(std::string_view fen) {
    records = {parse_fen(fen, Rights::kLenient)};
    records.back().score = kNoScore;
  }

  std::optional<int> tagged_result_;
};

class PgnDecoder : public Decoder {
 public:
  using Decoder::Decoder;

  bool next(Record& record) override {
    while (given_ == records_.size()) {
      if (bytes_.offset() >= end_ || !read_game()) return false;
    }
    record = records_[given_++];
    return true;
  }

 private:
  // Returns false if only comments are left.
  bool read_game() {
    PgnGame game;
    bool has_begun = false;
    for (size_t depth = 0;;) {  // of variations, which are passed over
      const PgnToken token = peek_token(bytes_);
      place = bytes_.offset();
      bytes_.skip(token.bytes);
      if (token.kind == PgnToken::kEnd && !has_begun) return false;
      has_begun = has_begun || token.kind != PgnToken::kComment;
      if (token.kind == PgnToken::kUnclosed) fail("a comment or a tag is not closed");
      if (token.kind == PgnToken::kEnd || (token.kind == PgnToken::kTag && game.has_moves()))
        fail("the game before this does not end with 1-0, 0-1, 1/2-1/2 or *");
      if (token.kind == PgnToken::kOpen) ++depth;
      if (token.kind == PgnToken::kClose && depth-- == 0) fail("a variation ends that never began");
      if (depth > 0) continue;
      if (token.kind == PgnToken::kTag) game.read_tag(token.text);
      if (token.kind == PgnToken::kComment) game.read_comment(token.text);
      if (token.kind != PgnToken::kWord) continue;
      if (!ends_game(token.text)) {
        game.read_word(token.text);
        continue;
      }
      game.finish(token.text);
      records_ = std::move(game.records);
      given_ = 0;
      return true;
    }
  }

  std::vector<Record> records_;
  size_t given_ = 0;
};

}  // namespace

bool skip_pgn_game(ByteWindow& bytes) {
  for (size_t depth = 0;;) {
    const PgnToken token = peek_token(bytes);
    bytes.skip(token.bytes);
    if (token.kind == PgnToken::kEnd) return false;
    if (token.kind == PgnToken::kUnclosed) return true;
    if (token.kind == PgnToken::kOpen) ++depth;
    if (token.kind == PgnToken::kClose && depth > 0) --depth;
    if (token.kind == PgnToken::kWord && depth == 0 && ends_game(token.text)) return true;
  }
}

std::unique_ptr<Decoder> pgn_decoder(ByteWindow& bytes, uint64_t end) {
  return std::make_unique<PgnDecoder>(bytes, end);
}

}  // namespace gradfold::chess
