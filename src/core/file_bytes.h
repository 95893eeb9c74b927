// Reading files, which may be compressed with gzip or zstd. The path "-" is standard input.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace gradfold {

class Context;

// The whole of a file, decompressed. A context lets the reading be cancelled.
std::string read_file(const std::string& path, const Context* context = nullptr);

// A file's decompressed bytes, mapped from the disk if they are many. Copies share them.
struct FileBytes {
  FileBytes(const std::string& path, const Context& context);
  FileBytes(const std::shared_ptr<char>& mapping, size_t size)
      : view(mapping.get(), size), owner(mapping), is_mapped(true) {}
  explicit FileBytes(std::string bytes);

  std::string_view view;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;
};

// The first bytes of a regular file, as stored. Empty for a pipe, which can be read only once.
std::string peek_file(const std::string& path, size_t count = 16);
// The first bytes of a regular file, decompressed.
std::string peek_contents(const std::string& path, size_t count = 16);

}  // namespace gradfold
