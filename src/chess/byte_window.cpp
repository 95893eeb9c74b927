#include "chess/byte_window.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/fail.h"
#include "core/text.h"
#include "core/unicode.h"

namespace gradfold::chess {
namespace {

constexpr size_t kReadBytes = size_t{1} << 16;
constexpr size_t kLongestLine = 1024;

[[noreturn]] void fail_reading(const std::string& path) {
  fail_file("cannot read {}: {}", path, std::generic_category().message(errno));
}

}  // namespace

ByteWindow::ByteWindow(const std::string& path, uint64_t offset)
    : path_(path), file_(path, std::ios::binary), start_(offset) {
  if (offset > 0) file_.seekg(static_cast<std::streamoff>(offset));
  if (!file_) fail_reading(path_);
}

void ByteWindow::refill(size_t count) {
  if (file_.eof()) return;
  held_.erase(0, used_);
  start_ += used_;
  used_ = 0;
  const size_t kept = held_.size();
  held_.resize(count + kReadBytes);
  file_.read(&held_[kept], static_cast<std::streamsize>(held_.size() - kept));
  if (file_.bad()) fail_reading(path_);
  held_.resize(kept + static_cast<size_t>(file_.gcount()));
}

std::optional<std::string_view> ByteWindow::line() {
  const std::string_view ahead = peek(kLongestLine);
  if (ahead.empty()) return std::nullopt;
  ++lines_taken_;
  std::string_view text = ahead.substr(0, ahead.find('\n'));
  if (text.size() == kLongestLine) fail("a line is longer than {} bytes", kLongestLine);
  const bool first = offset() == 0;
  skip(std::min(text.size() + 1, ahead.size()));
  if (first) text = without_byte_order_mark(text);
  if (text.ends_with('\r')) text.remove_suffix(1);
  return trim(text);
}

}  // namespace gradfold::chess
