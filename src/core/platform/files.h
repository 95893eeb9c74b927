#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace gradfold {

class Context;

// For messages.
std::string name_of_file(const std::string& path);

// The whole of a file, or of standard input for "-", decompressed if it is gzip or zstd. A context
// lets the reading be cancelled.
std::string read_file(const std::string& path, const Context* context = nullptr);

// The same bytes, but if they are many they are mapped from the disk. Copies share them.
struct FileBytes {
  FileBytes(const std::string& path, const Context& context);
  explicit FileBytes(std::string bytes);

  void hold_mapping(const std::shared_ptr<char>& mapping, size_t size);

  std::string_view view;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;
};

// A shared mapping of an open file, which lasts as long as its copies. Null if it fails.
std::shared_ptr<char> map_file(int descriptor, size_t size, bool writable);

// Tells the system that part of a mapped file need not stay in this process's memory.
void release_pages(std::string_view mapped);

// The first few bytes of a regular file, to tell its kind. Empty for a pipe, which reads only once.
std::string peek_file(const std::string& path, size_t count = 16);

// Likewise, but decompressed.
std::string peek_contents(const std::string& path, size_t count = 16);

// Where the path's symbolic links lead, whether or not a file is there.
std::string follow_links(const std::string& path);

// Whether it is a device, a pipe or a file that the process was given open, such as /dev/stdout.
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
