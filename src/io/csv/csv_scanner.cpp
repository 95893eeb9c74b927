#include "io/csv/csv_scanner.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"

namespace gradfold {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

bool is_escaped(const CsvText& csv, size_t at) {
  if (!csv.dialect.has_escapes || at == 0) return false;
  const size_t backslashes = at - 1 - csv.text.find_last_not_of('\\', at - 1);
  return backslashes % 2 == 1;
}

// A quote opens a field only at its start; elsewhere it is an ordinary character.
bool opens_field(const CsvText& csv, size_t begin, size_t quote) {
  for (; quote > begin; --quote) {
    const char before = csv.text[quote - 1];
    if (is_line_end(before)) return true;
    if (before == csv.dialect.separator) return !is_escaped(csv, quote - 1);
    if (before != ' ' && before != '\t') return false;
  }
  return true;
}

// The quote that closes the field opened at `open`, passing over doubled and escaped ones.
size_t closing_quote(const CsvText& csv, size_t open) {
  const std::string_view text = csv.text;
  const char quote = text[open];
  if (csv.dialect.has_escapes) {
    for (size_t at = open + 1; at < text.size(); ++at) {
      const bool is_doubled = text[at] == quote && at + 1 < text.size() && text[at + 1] == quote;
      if (text[at] == quote && !is_doubled) return at;
      if (text[at] == '\\' || is_doubled) ++at;
    }
    return kNone;
  }
  size_t at = text.find(quote, open + 1);
  while (at != kNone && at + 1 < text.size() && text[at + 1] == quote)
    at = text.find(quote, at + 2);
  return at;
}

// Finds the quotes that lie outside comments, from left to right.
class QuoteFinder {
 public:
  QuoteFinder(const CsvText& csv, size_t begin) : csv_(csv), begin_(begin) {}

  // `from` is not within a quoted field.
  size_t next(size_t from) {
    const char mark = csv_.dialect.comments.mark;
    size_t quote = csv_.find_quote(from);
    if (quote == kNone || mark == 0) return quote;
    if (mark_at_ <= from) mark_at_ = csv_.find(mark, from);
    for (size_t& at = mark_at_; quote != kNone && at < quote; at = csv_.find(mark, from)) {
      const bool starts_line = at == begin_ || is_line_end(csv_.text[at - 1]);
      from = starts_line && csv_.is_comment(at) ? csv_.next_line(at) : at + 1;
      if (quote < from) quote = csv_.find_quote(from);
    }
    return quote;
  }

 private:
  const CsvText& csv_;
  size_t begin_;
  size_t mark_at_ = 0;  // the offset of the next mark that may start a comment
};

}  // namespace

void CsvText::release(size_t begin, size_t end) const {
  if (is_mapped) release_pages(text.substr(begin, end - begin));
}

size_t CsvText::find(char mark, size_t begin) const {
  constexpr size_t kStep = size_t{1} << 24;
  for (; begin < text.size(); begin += kStep) {
    if (const size_t at = text.substr(begin, kStep).find(mark); at != kNone) return begin + at;
    release(begin, begin + kStep);
  }
  return kNone;
}

size_t CsvText::find_quote(size_t begin) const {
  return dialect.quote != 0 ? find(dialect.quote, std::max(begin, first_quote)) : kNone;
}

size_t CsvText::line_of(size_t offset) const {
  size_t line = 1;
  bool is_within_cell = false;
  for (size_t at = 0; at < offset; ++at) {
    if (text[at] == '"' && is_sheet()) is_within_cell = !is_within_cell;
    const bool crlf = text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n';
    if (is_line_end(text[at]) && !crlf && !is_within_cell) ++line;
  }
  return line;
}

std::string CsvText::where(size_t offset, std::optional<size_t> field) const {
  if (is_sheet() && field)
    return fmt::format("{}, cell {}{}", path, letters[*field], line_of(offset));
  return fmt::format("{}, {} {}", path, is_sheet() ? "row" : "line", line_of(offset));
}

size_t CsvText::next_line(size_t offset) const {
  const size_t end = text.find_first_of("\r\n", offset);
  return end == kNone ? text.size() : end + (text.substr(end, 2) == "\r\n" ? 2 : 1);
}

bool CsvText::is_comment(size_t offset) const {
  const Comments& rules = dialect.comments;
  if (rules.mark == 0 || text[offset] != rules.mark) return false;
  if (rules.is_sure) return true;
  const std::string_view line = text.substr(offset, text.find_first_of("\r\n", offset) - offset);
  const std::string_view first = line.substr(0, line.find(dialect.separator));
  if (first == "#N/A" || first == "#NA") return false;
  // Prose leaves a space after the mark, where a colour, a hashtag or an order's number does not.
  const size_t after_marks = first.find_first_not_of(rules.mark);
  const bool is_prose = after_marks == kNone
                            ? first.size() == line.size()
                            : first[after_marks] == ' ' || first[after_marks] == '\t';
  if (rules.fields == 0) return is_prose;
  const size_t fields = std::ranges::count(line, dialect.separator) + 1;
  const bool quotes_a_field = line.find(std::string{dialect.separator, dialect.quote}) != kNone;
  const bool is_no_row = rules.fields > 1 && fields != rules.fields && !quotes_a_field;
  if (rules.start_with_values) return is_prose || is_no_row;
  const bool lacks_values =
      rules.all_have_values && std::ranges::none_of(line.substr(first.size()), is_digit);
  return is_prose ? is_no_row || (lacks_values && !quotes_a_field) : is_no_row && fields == 1;
}

std::vector<size_t> CsvText::cut(size_t begin, size_t piece_bytes) const {
  std::vector<size_t> cuts{begin};
  QuoteFinder quotes(*this, begin);
  size_t quote = quotes.next(begin);
  for (size_t from = begin + piece_bytes; from < text.size();) {
    size_t line_end = text.find_first_of("\r\n", from);
    while (line_end != kNone && quote < line_end) {
      const size_t close = opens_field(*this, begin, quote) ? closing_quote(*this, quote) : quote;
      if (close > line_end) line_end = text.find_first_of("\r\n", close);
      quote = close == kNone ? kNone : quotes.next(close + 1);
    }
    if (line_end == kNone) break;
    const size_t next = next_line(line_end);
    release(cuts.back(), next);
    if (next < text.size()) cuts.push_back(next);
    from = next + piece_bytes;
  }
  cuts.push_back(text.size());
  return cuts;
}

CsvScanner::CsvScanner(const CsvText& csv, size_t begin, size_t end)
    : csv_(csv), at_(csv.text.data() + begin), end_(csv.text.data() + end) {
  for (const char c : {csv.dialect.separator, '\n', '\r'}) {
    ends_field_[static_cast<unsigned char>(c)] = true;
  }
}

void CsvScanner::skip_blank_lines() {
  for (const char* ahead = at_; ahead != end_; ++ahead) {
    if (is_line_end(*ahead)) {
      at_ = ahead + 1;
    } else if (!is_padding(*ahead)) {
      return;
    }
  }
  at_ = end_;
}

bool CsvScanner::find_record() {
  for (skip_blank_lines(); !done() && skip_comment();) skip_blank_lines();
  return !done();
}

bool CsvScanner::skip_empty_record() {
  if (*at_ != csv_.dialect.separator && *at_ != csv_.dialect.quote && !is_padding(*at_))
    return false;
  const char* start = at_;
  for (bool last = false; !last;) {
    if (field(last).empty()) continue;
    at_ = start;
    return false;
  }
  return true;
}

std::string_view CsvScanner::quoted_field() {
  const size_t open = offset();
  const size_t close = closing_quote(csv_, open);
  if (close == kNone || csv_.text.data() + close >= end_) {
    throw BadQuote(csv_.where(open) + ": a quote is never closed");
  }
  at_ = csv_.text.data() + close + 1;
  while (at_ != end_ && is_padding(*at_)) ++at_;
  if (at_ != end_ && !ends_field_[static_cast<unsigned char>(*at_)]) {
    throw BadQuote(csv_.where(open) + ": text follows a closing quote");
  }
  const std::string_view inner = csv_.text.substr(open + 1, close - open - 1);
  if (!csv_.dialect.has_escapes && inner.find(csv_.dialect.quote) == kNone) return inner;
  return unescape(inner, true);
}

// Takes a field that has no quotes around it, in a file with backslash escapes.
std::string_view CsvScanner::escaped_field() {
  const char* stop = at_;
  for (; stop != end_ && !is_line_end(*stop); ++stop) {
    if (*stop == csv_.dialect.separator && !is_escaped(csv_, stop - csv_.text.data())) break;
  }
  std::string_view value(std::exchange(at_, stop), stop);
  while (!value.empty() && is_padding(value.back())) value.remove_suffix(1);
  return unescape(value, false);
}

// A backslash that escapes no quote, separator or backslash stays, as in a path or in \N.
std::string_view CsvScanner::unescape(std::string_view text, bool is_quoted) {
  const Dialect& dialect = csv_.dialect;
  unescaped_.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = i + 1 < text.size() ? text[i + 1] : '\n';
    const bool escapes = dialect.has_escapes && text[i] == '\\' &&
                         (next == dialect.quote || next == dialect.separator || next == '\\');
    if (escapes || (is_quoted && text[i] == dialect.quote && next == dialect.quote)) ++i;
    unescaped_ += text[i];
  }
  return unescaped_;
}

std::string_view CsvScanner::field(bool& last) {
  while (at_ != end_ && is_padding(*at_)) ++at_;
  std::string_view value;
  if (at_ != end_ && *at_ == csv_.dialect.quote && csv_.dialect.quote != 0) {
    value = quoted_field();
  } else if (csv_.dialect.has_escapes) {
    value = escaped_field();
  } else {
    const char* stop = at_;
    while (stop != end_ && !ends_field_[static_cast<unsigned char>(*stop)]) ++stop;
    value = {at_, stop};
    at_ = stop;
    while (!value.empty() && is_padding(value.back())) value.remove_suffix(1);
  }
  if (value.size() > kMostFieldBytes) {
    fail("{}: a field is longer than the limit of 16 MiB; check --sep and --quote",
         csv_.where(offset() - value.size()));
  }
  end_field(last);
  return value;
}

void CsvScanner::end_field(bool& last) {
  last = at_ == end_ || *at_ != csv_.dialect.separator;
  if (at_ != end_ && *at_++ == '\r' && at_ != end_ && *at_ == '\n') ++at_;
}

bool CsvScanner::can_take_numbers(char decimal) const {
  const auto is_apart = [&](char mark) {
    return mark != decimal && std::string_view(",;|\t :\"'\0", 9).find(mark) != kNone;
  };
  return is_apart(csv_.dialect.separator) && is_apart(csv_.dialect.quote);
}

bool CsvScanner::take_any_number(char decimal, double& number, bool& last) {
  const auto [stop, error] = fast_float::from_chars_advanced(
      at_, end_, number, fast_float::parse_options(fast_float::chars_format::general, decimal));
  if (error != std::errc() || (stop != end_ && !ends_field_[static_cast<unsigned char>(*stop)]))
    return false;
  at_ = stop;
  end_field(last);
  return true;
}

std::vector<std::string> CsvScanner::record() {
  std::vector<std::string> fields;
  for (bool last = false; !last;) {
    if (fields.size() == kMostColumns) {
      fail(
          "{}: the row has more than the limit of {} columns; check --sep, or save a wide table as "
          "LibSVM",
          csv_.where(offset()), kMostColumns);
    }
    fields.emplace_back(field(last));
  }
  return fields;
}

}  // namespace gradfold
