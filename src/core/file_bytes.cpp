#include "core/file_bytes.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

#include "core/compression.h"
#include "core/parallel.h"
#include "core/platform/files.h"
#include "core/platform/spool.h"

namespace gradfold {
namespace {

// Collects the bytes that `produce` gives: in memory if they are few, or else in a mapped file.
FileBytes collect(const Context& context, const std::function<void(const TakeBytes&)>& produce) {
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
  return spool ? FileBytes(spool->map(), spool->size()) : FileBytes(std::move(held));
}

}  // namespace

std::string read_file(const std::string& path, const Context* context) {
  std::string bytes;
  const auto add = [&](std::string_view more, size_t = 0) {
    if (context != nullptr) throw_if_cancelled(*context);
    bytes += more;
  };
  const InputFile file(path);
  bytes.reserve(file.size());
  file.read_blocks(add);
  if (is_compressed(bytes)) decompress(name_of_file(path), std::exchange(bytes, {}), add);
  return bytes;
}

FileBytes::FileBytes(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  view = *held;
  owner = held;
}

FileBytes::FileBytes(const std::string& path, const Context& context) {
  constexpr size_t kFewestMappedBytes = size_t{1} << 22;
  const InputFile file(path);
  const std::shared_ptr<char> mapping = file.size() >= kFewestMappedBytes ? file.map() : nullptr;
  *this = mapping ? FileBytes(mapping, file.size())
                  : collect(context, [&](const TakeBytes& take) { file.read_blocks(take); });
  if (!is_compressed(view)) return;
  *this = collect(context, [&](const TakeBytes& take) {
    size_t released = 0;
    decompress(name_of_file(path), view, [&](std::string_view out, size_t read) {
      if (is_mapped) release_pages(view.substr(released, read - released));
      released = read;
      take(out);
    });
  });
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
