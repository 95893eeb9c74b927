#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace gradfold::chess {

// Reads a file forwards from an offset, holding only a small part of it.
class ByteWindow {
 public:
  ByteWindow(const std::string& path, uint64_t offset);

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
  size_t lines_taken() const { return lines_taken_; }

 private:
  void refill(size_t count);

  std::string path_;
  std::ifstream file_;
  std::string held_;
  uint64_t start_;  // the offset of held_
  size_t used_ = 0;
  size_t lines_taken_ = 0;
};

}  // namespace gradfold::chess
