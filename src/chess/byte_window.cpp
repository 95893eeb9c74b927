#include "chess/byte_window.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/compression.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "core/platform/spool.h"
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

ByteSource::ByteSource(const Context& context, const std::string& file_path)
    : path(name_of_file(file_path)) {
  std::error_code problem;
  if (file_path != "-" && !std::filesystem::is_other(path, problem) &&
      !is_compressed(peek_file(path))) {
    size = std::filesystem::file_size(path, problem);
    if (problem) fail_file("cannot read {}: {}", path, problem.message());
    return;
  }
  size = copy.emplace(file_path, context).view.size();
  // A folder may hold many such files, so only small ones stay in memory.
  if (copy->is_mapped || size <= kReadBytes) return;
  Spool spool;
  spool.append(copy->view);
  copy.emplace(spool.map(), size);
}

ByteWindow::ByteWindow(const ByteSource& source, uint64_t offset)
    : source_(source), start_(offset) {
  if (source.copy) return;
  file_.open(source.path, std::ios::binary);
  if (offset > 0) file_.seekg(static_cast<std::streamoff>(offset));
  if (!file_) fail_reading(source.path);
}

void ByteWindow::refill(size_t count) {
  const uint64_t next = start_ + held_.size();
  if (next >= source_.size || file_.eof()) return;
  held_.erase(0, used_);
  start_ += used_;
  used_ = 0;
  const size_t kept = held_.size();
  if (source_.copy) {
    const std::string_view more = source_.copy->view.substr(next, count + kReadBytes - kept);
    held_ += more;
    if (source_.copy->is_mapped) release_pages(more);
    return;
  }
  held_.resize(count + kReadBytes);
  file_.read(&held_[kept], static_cast<std::streamsize>(held_.size() - kept));
  if (file_.bad()) fail_reading(source_.path);
  held_.resize(kept + static_cast<size_t>(file_.gcount()));
}

std::optional<std::string_view> ByteWindow::line() {
  const std::string_view ahead = peek(kLongestLine);
  if (ahead.empty()) return std::nullopt;
  std::string_view text = ahead.substr(0, ahead.find('\n'));
  text = text.substr(0, text.find('\r'));
  if (text.size() == kLongestLine) fail("a line is longer than {} bytes", kLongestLine);
  const bool first = offset() == 0;
  skip(std::min(text.size() + (ahead.substr(text.size()).starts_with("\r\n") ? 2 : 1),
                ahead.size()));
  if (first) text = without_byte_order_mark(text);
  return trim(text);
}

}  // namespace gradfold::chess
