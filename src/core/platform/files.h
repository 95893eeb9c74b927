#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

inline constexpr const char* kStandardOutputPath = "/dev/stdout";

// The path as messages give it, which for "-" is "standard input".
std::string name_of_file(const std::string& path);

// The paths that match a pattern such as parts/*.csv, in byte order.
std::vector<std::string> files_matching(const std::string& pattern);

using TakeBytes = std::function<void(std::string_view)>;

// A file that is open for reading. The path "-" is standard input.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  size_t size() const { return size_; }  // in bytes; 0 for standard input or a pipe
  void read_blocks(const TakeBytes& take) const;
  std::shared_ptr<char> map() const;  // null if the file cannot be mapped

 private:
  [[noreturn]] void fail_reading() const;

  std::string name_;
  FILE* file_;
  size_t size_ = 0;
};

// Maps an open file until the last copy of the pointer is gone. Returns null if that fails.
std::shared_ptr<char> map_file(int descriptor, size_t size, bool writable);

// Tells the system that part of a mapped file need not stay in this process's memory.
void release_pages(std::string_view mapped);

// Where the path's symbolic links lead, whether or not a file is there.
std::string follow_links(const std::string& path);

// Whether the path is a device, a pipe or one of the process's open files, such as /dev/stdout.
bool is_stream(const std::string& path);

// Writes a draft with no name, which commit() puts at `path` in one step, with the permissions of
// the file that it replaces. Without a commit, nothing is left behind. A stream is written
// directly, and a read-only file is refused.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  void open_draft(unsigned mode);
  [[noreturn]] void fail_writing() const;

  std::string path_;
  std::string destination_;  // path_ with links resolved; empty for a stream
  std::string temporary_;    // the draft's name, while it has one
  int descriptor_ = -1;
};

// Fails now if writing `path` later would, so that no work is done for nothing.
void check_writable(const std::string& path);

void write_file(const std::string& path, std::string_view bytes);

}  // namespace gradfold
