#include "core/platform/files.h"

#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/fail.h"

namespace gradfold {

std::string name_of_file(const std::string& path) { return path == "-" ? "standard input" : path; }

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

InputFile::InputFile(const std::string& path)
    : name_(name_of_file(path)), file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe")) {
  if (file_ == nullptr) fail_reading();
  struct stat facts {};
  if (path != "-" && fstat(fileno(file_), &facts) == 0) size_ = facts.st_size;
}

InputFile::~InputFile() {
  if (file_ != stdin) std::fclose(file_);
}

void InputFile::fail_reading() const {
  fail_file("cannot read {}: {}", name_, std::generic_category().message(errno));
}

void InputFile::read_blocks(const TakeBytes& take) const {
  std::string block(size_t{1} << 16, '\0');
  while (std::feof(file_) == 0) {
    const size_t count = std::fread(block.data(), 1, block.size(), file_);
    if (std::ferror(file_) != 0 && errno != EINTR) fail_reading();
    if (std::ferror(file_) != 0) std::clearerr(file_);
    take(std::string_view(block).substr(0, count));
  }
}

std::shared_ptr<char> InputFile::map() const { return map_file(fileno(file_), size_, false); }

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

}  // namespace gradfold
