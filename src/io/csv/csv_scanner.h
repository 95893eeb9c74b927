#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gradfold/error.h"
#include "io/csv/short_decimal.h"

namespace gradfold {

inline constexpr size_t kMostColumns = size_t{1} << 20;
inline constexpr size_t kMostFieldBytes = size_t{1} << 24;

class BadQuote : public Error {
 public:
  explicit BadQuote(const std::string& problem)
      : Error(Kind::kData, problem + "; if quotes are plain text here, pass --quote none") {}
};

// The rules that tell which lines are comments.
struct Comments {
  char mark = 0;         // the character that starts a comment; 0 for none
  bool is_sure = false;  // every line with the mark is a comment, even if it could be a row
  size_t fields = 0;     // how many a row has; 0 while that is unknown
  bool start_with_values = false;  // most rows start with a number or a date
  bool all_have_values = false;    // every row has a number or a date in some field
};

struct Dialect {
  char separator = ',';
  char quote = '"';          // 0 for none
  bool has_escapes = false;  // a backslash makes a quote, a separator or a backslash plain text
  Comments comments = {};
};

// Delimited text in memory. Lines end in LF, CRLF or CR.
struct CsvText {
  std::string_view path;
  std::string_view text;
  Dialect dialect;
  bool is_mapped = false;
  size_t first_quote = 0;                     // no quote comes before this offset
  std::span<const std::string> letters = {};  // if the text is a Sheet's, its columns

  bool is_sheet() const { return !letters.empty(); }

  // Lets the system drop these bytes from memory, if the text is mapped.
  void release(size_t begin, size_t end) const;
  // The offset of the first `mark` from `begin` on, or npos. It releases what it passes over.
  size_t find(char mark, size_t begin) const;
  size_t find_quote(size_t begin) const;

  // "file, line 7" for a byte offset. In a sheet it is "row 7" or, given the field, "cell C7".
  std::string where(size_t offset, std::optional<size_t> field = {}) const;
  // In a sheet, a line break within a cell does not count.
  size_t line_of(size_t offset) const;
  // The offset of the line after the one that holds `offset`, whatever the quotes.
  size_t next_line(size_t offset) const;

  // Whether the line that starts at `offset` is a comment.
  bool is_comment(size_t offset) const;

  // Offsets of records that cut the text from `begin` into pieces of about `piece_bytes`, followed
  // by the size of the text. A line break inside quotes is never a cut.
  std::vector<size_t> cut(size_t begin, size_t piece_bytes) const;
};

// Reads records a field at a time. Spaces around a field are dropped unless they are in quotes.
class CsvScanner {
 public:
  CsvScanner(const CsvText& csv, size_t begin, size_t end);

  size_t offset() const { return static_cast<size_t>(at_ - csv_.text.data()); }
  bool done() const { return at_ == end_; }
  void skip_blank_lines();
  // Skips the line if it is a comment. The scanner must not be done.
  bool skip_comment() {
    if (*at_ != csv_.dialect.comments.mark || !csv_.is_comment(offset())) return false;
    at_ = csv_.text.data() + csv_.next_line(offset());
    return true;
  }
  // Skips blank lines and comments, and returns whether a record is left.
  bool find_record();
  // Skips the record if all of its fields are empty.
  bool skip_empty_record();

  // Takes a field, whose text is valid until the next call. Sets `last` if it ends its record.
  std::string_view field(bool& last);
  std::vector<std::string> record();

  // Takes the field if it is a bare number, which is faster than finding its end first.
  bool take_number(char decimal, double& number, bool& last) {
    const char* stop = end_ - at_ > ptrdiff_t{kShortDecimalReach}
                           ? read_short_decimal(at_, decimal, number)
                           : nullptr;
    if (stop == nullptr || *stop != csv_.dialect.separator)
      return take_any_number(decimal, number, last);
    at_ = stop + 1;
    return true;
  }
  bool can_take_numbers(char decimal) const;

 private:
  bool is_padding(char c) const { return (c == ' ' || c == '\t') && c != csv_.dialect.separator; }
  std::string_view quoted_field();
  std::string_view escaped_field();
  std::string_view unescape(std::string_view text, bool is_quoted);
  void end_field(bool& last);
  bool take_any_number(char decimal, double& number, bool& last);

  const CsvText& csv_;
  const char* at_;
  const char* end_;
  std::array<bool, 256> ends_field_{};
  std::string unescaped_;
};

}  // namespace gradfold
