#include "core/platform/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/fail.h"
#include "core/platform/files.h"

namespace gradfold {

Spool::Spool() {
  // /tmp is often held in memory.
  const char* chosen = std::getenv("TMPDIR");
  folder_ = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  std::string name = folder_ + "/gradfold-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail_with(errno);
  unlink(name.c_str());
}

Spool::~Spool() { close(descriptor_); }

void Spool::fail_with(int error) const {
  fail_file("cannot spill data to {}: {}; set TMPDIR to a folder with room", folder_,
            std::generic_category().message(error));
}

size_t Spool::append(std::span<const char> bytes) {
  const size_t offset = size_.fetch_add(bytes.size());
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written = pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                   static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) fail_with(errno);
    done += written > 0 ? written : 0;
  }
  return offset;
}

void Spool::grow(size_t bytes) {
  if (const int error = posix_fallocate(descriptor_, 0, static_cast<off_t>(size_ += bytes)))
    fail_with(error);
}

void Spool::read(size_t offset, std::span<char> out) const {
  for (size_t done = 0; done < out.size();) {
    const ssize_t got =
        pread(descriptor_, out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR)) fail_with(got == 0 ? EIO : errno);
    done += got > 0 ? got : 0;
  }
}

std::shared_ptr<char> Spool::map() const {
  std::shared_ptr<char> mapping = map_file(descriptor_, size_, true);
  if (!mapping) fail_with(errno);
  return mapping;
}

}  // namespace gradfold
