#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace gradfold {

// A temporary file with no name, in TMPDIR or else /var/tmp. Any thread may append and read.
class Spool {
 public:
  Spool();
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  size_t size() const { return size_; }

  // Returns the offset at which the bytes were written.
  size_t append(std::span<const char> bytes);
  // Takes the disk space now, so that writing to the mapping cannot fail.
  void grow(size_t bytes);
  void read(size_t offset, std::span<char> out) const;

  // Maps the whole file for reading and writing. The mapping may outlive the Spool.
  std::shared_ptr<char> map() const;

 private:
  [[noreturn]] void fail_with(int error) const;

  std::string folder_;
  int descriptor_ = -1;
  std::atomic<size_t> size_ = 0;
};

}  // namespace gradfold
