#include "core/platform/overwrites.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <optional>
#include <tuple>

#include "core/fail.h"
#include "core/platform/files.h"

namespace gradfold {
namespace {

// A file's device and inode. A file that does not exist yet has its folder's, and its own name.
using FileIdentity = std::tuple<dev_t, ino_t, std::string>;

std::optional<FileIdentity> identity_of(const struct stat& facts) {
  if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode)) return std::nullopt;
  return FileIdentity{facts.st_dev, facts.st_ino, ""};
}

std::optional<FileIdentity> identify_input(const std::string& path) {
  struct stat facts {};
  if ((path == "-" ? fstat(STDIN_FILENO, &facts) : stat(path.c_str(), &facts)) != 0)
    return std::nullopt;
  return identity_of(facts);
}

std::optional<FileIdentity> identify_output(const std::string& path) {
  if (path.empty()) return std::nullopt;
  struct stat facts {};
  if (stat(path.c_str(), &facts) == 0) return identity_of(facts);
  const std::filesystem::path end = follow_links(path);
  if (stat((end.parent_path() / ".").c_str(), &facts) != 0) return std::nullopt;
  return FileIdentity{facts.st_dev, facts.st_ino, end.filename().string()};
}

}  // namespace

void check_overwrites(const std::vector<std::string>& inputs,
                      const std::vector<OutputName>& outputs) {
  std::map<FileIdentity, const OutputName*> written;
  for (const OutputName& output : outputs) {
    const std::optional<FileIdentity> identity = identify_output(output.path);
    if (!identity) continue;
    if (const auto [earlier, is_new] = written.emplace(*identity, &output); !is_new) {
      fail_usage("{} would replace {}, {}; choose another name", output.role, earlier->second->role,
                 earlier->second->path);
    }
  }
  if (written.empty()) return;
  for (const std::string& input : inputs) {
    const std::optional<FileIdentity> identity = identify_input(input);
    const auto found = identity ? written.find(*identity) : written.end();
    if (found == written.end()) continue;
    const auto& [role, path] = *found->second;
    if (input == "-")
      fail_usage("{} would replace {}, which is standard input; choose another name", role, path);
    fail_usage("{} would replace the input {}; choose another name", role, input);
  }
}

}  // namespace gradfold
