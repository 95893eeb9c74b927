#include "core/platform/files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "core/compression.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/platform/spool.h"

namespace gradfold {
namespace {

std::string system_reason() { return std::generic_category().message(errno); }

struct CloseFile {
  void operator()(FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};

using Take = std::function<void(std::string_view)>;

std::unique_ptr<FILE, CloseFile> open_to_read(const std::string& path) {
  std::unique_ptr<FILE, CloseFile> file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  if (!file) fail_file("cannot read {}: {}", path, system_reason());
  return file;
}

void read_through(FILE* file, const std::string& path, const Take& take) {
  std::string block(size_t{1} << 16, '\0');
  while (std::feof(file) == 0) {
    const size_t count = std::fread(block.data(), 1, block.size(), file);
    if (std::ferror(file) != 0 && errno != EINTR)
      fail_file("cannot read {}: {}", name_of_file(path), system_reason());
    if (std::ferror(file) != 0) std::clearerr(file);
    take(std::string_view(block).substr(0, count));
  }
}

// What `produce` gives: in memory if it is small enough, and otherwise mapped from the disk.
FileBytes collect(const Context& context, const std::function<void(const Take&)>& produce) {
  constexpr size_t kMostHeldBytes = size_t{256} << 20;
  std::string held;
  std::optional<Spool> spool;
  produce([&](std::string_view bytes) {
    throw_if_cancelled(context);
    if (!spool && held.size() + bytes.size() > kMostHeldBytes) {
      spool.emplace().append(held);
      std::string().swap(held);
    }
    spool ? static_cast<void>(spool->append(bytes)) : static_cast<void>(held.append(bytes));
  });
  FileBytes result(std::move(held));
  if (spool) result.hold_mapping(spool->map(), spool->size());
  return result;
}

}  // namespace

std::string name_of_file(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_file(const std::string& path, const Context* context) {
  std::string bytes;
  const auto add = [&](std::string_view more, size_t = 0) {
    if (context != nullptr) throw_if_cancelled(*context);
    bytes += more;
  };
  std::error_code unknown_size;
  if (const auto stored = std::filesystem::file_size(path, unknown_size); !unknown_size)
    bytes.reserve(stored);
  read_through(open_to_read(path).get(), path, add);
  if (is_compressed(bytes)) decompress(name_of_file(path), std::exchange(bytes, {}), add);
  return bytes;
}

FileBytes::FileBytes(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  view = *held;
  owner = held;
}

FileBytes::FileBytes(const std::string& path, const Context& context) {
  constexpr off_t kFewestMappedBytes = off_t{1} << 22;
  const auto file = open_to_read(path);
  struct stat facts {};
  std::shared_ptr<char> mapping;
  if (path != "-" && fstat(fileno(file.get()), &facts) == 0 && facts.st_size >= kFewestMappedBytes)
    mapping = map_file(fileno(file.get()), facts.st_size, false);
  if (mapping) {
    hold_mapping(mapping, facts.st_size);
  } else {
    *this = collect(context, [&](const Take& take) { read_through(file.get(), path, take); });
  }
  if (!is_compressed(view)) return;
  *this = collect(context, [&](const Take& take) {
    size_t released = 0;
    decompress(name_of_file(path), view, [&](std::string_view out, size_t read) {
      if (is_mapped) release_pages(view.substr(released, read - released));
      released = read;
      take(out);
    });
  });
}

void FileBytes::hold_mapping(const std::shared_ptr<char>& mapping, size_t size) {
  view = {mapping.get(), size};
  owner = mapping;
  is_mapped = true;
}

std::shared_ptr<char> map_file(int descriptor, size_t size, bool writable) {
  void* memory =
      mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<char*>(memory), [size](char* mapping) { munmap(mapping, size); }};
}

void release_pages(std::string_view mapped) {
  const size_t lead =
      reinterpret_cast<uintptr_t>(mapped.data()) % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<char*>(mapped.data()) - lead, mapped.size() + lead, MADV_DONTNEED);
}

std::string peek_file(const std::string& path, size_t count) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return {};
  std::string start(count, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.substr(0, static_cast<size_t>(file.gcount()));
}

std::string peek_contents(const std::string& path, size_t count) {
  constexpr size_t kLargestBlock = size_t{1} << 18;  // zstd gives nothing before a whole one
  const std::string start = peek_file(path, count);
  return is_compressed(start) ? decompress_start(peek_file(path, kLargestBlock), count) : start;
}

}  // namespace gradfold
