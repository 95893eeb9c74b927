#include "core/platform/plugin_file.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <filesystem>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {
namespace {

namespace fs = std::filesystem;

// GRADFOLD_PLUGIN_PATH if it is set, or else beside the program or library that holds this code.
std::vector<std::string> plugin_folders() {
  if (const char* path = std::getenv("GRADFOLD_PLUGIN_PATH")) return split(path, ':');
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&plugin_folders), &self);
  Dl_info program{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the system gives the address as an integer
  dladdr(reinterpret_cast<const void*>(getauxval(AT_PHDR)), &program);
  std::error_code unknown;
  const fs::path home =
      fs::canonical(self.dli_fbase == program.dli_fbase ? "/proc/self/exe" : self.dli_fname,
                    unknown)
          .parent_path();
  if (unknown) return {};
  return {home / "gradfold-plugins", home.parent_path() / "lib" / "gradfold-plugins"};
}

}  // namespace

const void* load_plugin_file(std::string_view name) {
  const std::string file = fmt::format("libgradfold_{}.so", name);
  const std::vector<std::string> folders = plugin_folders();
  for (const std::string& folder : folders) {
    const fs::path path = fs::path(folder) / file;
    std::error_code absent;
    if (folder.empty() || !fs::exists(path, absent)) continue;
    // MPI loads components of its own, which need its symbols to be global.
    void* library = dlopen(path.c_str(), RTLD_NOW | (name == "mpi" ? RTLD_GLOBAL : RTLD_LOCAL));
    const void* entry = library != nullptr ? dlsym(library, "gradfold_plugin") : nullptr;
    if (entry == nullptr) fail("its plug-in does not load: {}", dlerror());
    const std::string_view version = *static_cast<const char* const*>(entry);
    if (version == GRADFOLD_VERSION) return entry;
    fail("{} is for Gradfold {}; build it again with make {}", path.string(), version, name);
  }
  fail("its plug-in {} is not in {}; build it with make {}, or set GRADFOLD_PLUGIN_PATH", file,
       folders.empty() ? "any known folder" : folders.front(), name);
}

}  // namespace gradfold
