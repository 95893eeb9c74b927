// The writing half of files.h.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "core/platform/files.h"
#include "core/text.h"

namespace gradfold {
namespace {

constexpr const char* kOpenFiles = "/proc/self/fd";

// The file descriptor that the path names, as /dev/fd/1 names 1; or nothing.
std::optional<int64_t> descriptor_named(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::equivalent(path.parent_path(), kOpenFiles, absent)) return std::nullopt;
  return parse_integer(path.filename().string());
}

// Gives the open file the owner, group, access list and permissions of `path`.
void copy_access(const std::string& path, const struct stat& facts, int descriptor) {
  constexpr const char* kList = "system.posix_acl_access";
  constexpr size_t kLongestList = size_t{1} << 16;
  const bool keeps_group = fchown(descriptor, facts.st_uid, facts.st_gid) == 0 ||
                           fchown(descriptor, static_cast<uid_t>(-1), facts.st_gid) == 0;
  std::string list(kLongestList, '\0');
  const ssize_t size = getxattr(path.c_str(), kList, list.data(), list.size());
  size > 0 ? fsetxattr(descriptor, kList, list.data(), size, 0) : fremovexattr(descriptor, kList);
  // If the group could not be kept, the new group gets only the permissions that everyone has.
  const mode_t mode = facts.st_mode;
  fchmod(descriptor, keeps_group ? mode & 0777 : (mode & 0707) | (mode & 07) << 3);
}

// Tries `make` on names beside `destination`. Returns the first free one, or "" with errno set.
template <class Make>
std::string make_temporary(const std::string& destination, const Make& make) {
  for (int attempt = 0;; ++attempt) {
    std::string name = std::filesystem::path(destination)
                           .replace_filename(fmt::format(".gradfold-{}-{}.tmp", getpid(), attempt))
                           .string();
    if (make(name.c_str())) return name;
    if (errno != EEXIST) return "";
  }
}

}  // namespace

std::string follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::filesystem::path end = path;
  for (int link = 0; link < kMostLinks && !descriptor_named(end); ++link) {
    std::error_code no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(end, no_link);
    if (no_link) break;
    end = end.parent_path() / target;
  }
  return end.string();
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_other(path, absent) || descriptor_named(follow_links(path));
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  const std::string end = follow_links(path_);
  struct stat existing {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_writing();
  if (const std::optional<int64_t> open_file = descriptor_named(end); open_file && exists) {
    descriptor_ = fcntl(static_cast<int>(*open_file), F_DUPFD_CLOEXEC, 0);
  } else if (path_.empty() || (exists && !S_ISREG(existing.st_mode))) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || faccessat(AT_FDCWD, end.c_str(), W_OK, AT_EACCESS) == 0) {
    destination_ = end;
    open_draft(exists ? 0600 : 0666);
    if (exists && descriptor_ >= 0) copy_access(end, existing, descriptor_);
  }
  if (descriptor_ < 0) fail_writing();
}

void OutputFile::open_draft(unsigned mode) {
  const std::filesystem::path folder = std::filesystem::path(destination_).replace_filename(".");
  if (access(kOpenFiles, X_OK) == 0)
    descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ >= 0) return;
  // Some file systems, such as NFS, have no files without names.
  temporary_ = make_temporary(destination_, [&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor_ >= 0;
  });
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_writing();
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void OutputFile::commit() {
  if (destination_.empty()) return;
  if (fsync(descriptor_) != 0) fail_writing();
  if (temporary_.empty()) {
    // A link cannot replace a file, so the draft has a name of its own for a moment.
    const std::string draft = fmt::format("{}/{}", kOpenFiles, descriptor_);
    temporary_ = make_temporary(destination_, [&](const char* name) {
      return linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (temporary_.empty() || close(std::exchange(descriptor_, -1)) != 0 ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_writing();
  }
  temporary_.clear();
}

void OutputFile::fail_writing() const {
  fail_file("cannot write {}: {}", path_, std::generic_category().message(errno));
}

void check_writable(const std::string& path) {
  // Opening and closing a pipe would end its reader.
  std::error_code absent;
  if (!std::filesystem::is_fifo(path, absent)) const OutputFile probe(path);
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace gradfold
