#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "core/file_bytes.h"

namespace gradfold::chess {

// Bytes that can be read from any offset, and many times. Those of a compressed file or a pipe are
// first copied to a temporary file.
struct ByteSource {
  ByteSource(const Context& context, const std::string& file_path);

  std::string path;  // as messages give it
  size_t size = 0;
  std::optional<FileBytes> copy;
};

// Reads a source forwards from an offset, holding only a small part of it.
class ByteWindow {
 public:
  // The source must outlive it.
  ByteWindow(const ByteSource& source, uint64_t offset);

  uint64_t offset() const { return start_ + used_; }

  // Returns the next `count` bytes, or fewer where the file ends. They last until the next call.
  std::string_view peek(size_t count) {
    if (held_.size() - used_ < count) refill(count);
    return std::string_view(held_).substr(used_, count);
  }
  // `count` is at most what peek() last returned.
  void skip(size_t count) { used_ += count; }

  // Takes a line, and returns it without its end and the space around it.
  std::optional<std::string_view> line();

 private:
  void refill(size_t count);

  const ByteSource& source_;
  std::ifstream file_;
  std::string held_;
  uint64_t start_;  // the offset of held_
  size_t used_ = 0;
};

}  // namespace gradfold::chess
