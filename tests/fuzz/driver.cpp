// The entry points of libFuzzer. FUZZ_TARGET names the parser, and the last argument is the folder
// of its corpus, to which the seeds are added.
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "core/platform/files.h"
#include "fuzz/targets.h"
#include "gradfold/error.h"

namespace {

const gradfold::testing::FuzzTarget* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const auto& target : gradfold::testing::fuzz_targets()) {
    if (name == nullptr) fmt::print("{}\n", target.name);
    if (name != nullptr && target.name == name) chosen = &target;
  }
  if (chosen == nullptr) std::exit(name == nullptr ? 0 : 2);
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  size_t index = 0;
  for (const std::string& seed : chosen->seeds())
    gradfold::write_file(corpus / fmt::format("seed-{}", index++), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen->run({reinterpret_cast<const char*>(data), size});
  } catch (const gradfold::Error&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
