#include "model/file/safetensors.h"

#include <xxhash.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/parallel.h"
#include "model/file/json.h"

namespace gradfold {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;

constexpr std::string_view kChecksumKey = R"("checksum":")";
constexpr size_t kChecksumDigits = 16;

// XXH3 of the bytes after the checksum's digits, seeded with XXH3 of the bytes before them.
std::string checksum(std::string_view file, size_t digits_at) {
  const std::string_view after = file.substr(digits_at + kChecksumDigits);
  return fmt::format("{:016x}", XXH3_64bits_withSeed(after.data(), after.size(),
                                                     XXH3_64bits(file.data(), digits_at)));
}

size_t item_bytes_of(const std::string& dtype) {
  return dtype.ends_with("64") ? 8 : dtype.ends_with("32") ? 4 : dtype.ends_with("16") ? 2 : 1;
}

}  // namespace

size_t TensorFile::item_bytes(const std::string& name) const {
  return has(name) ? item_bytes_of(tensors_.at(name).dtype) : SIZE_MAX;
}

std::string TensorFile::serialise() const {
  Json header;
  header["__metadata__"] = metadata_;
  header["__metadata__"]["checksum"] = std::string(kChecksumDigits, '0');
  std::vector<std::string_view> parts;
  size_t size = 0;
  // Wider types come first, so that every tensor is aligned with no gap.
  for (const size_t item_bytes : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors_) {
      if (item_bytes_of(tensor.dtype) != item_bytes) continue;
      header[name] = {{"dtype", tensor.dtype},
                      {"shape", tensor.shape},
                      {"data_offsets", {size, size + tensor.bytes.size()}}};
      size += parts.emplace_back(tensor.bytes).size();
    }
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), 8), ' ');
  const uint64_t length = text.size();
  std::string file = std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
  file.reserve(file.size() + size);
  for (const std::string_view part : parts) file += part;
  const size_t digits_at = file.find(kChecksumKey) + kChecksumKey.size();
  file.replace(digits_at, kChecksumDigits, checksum(file, digits_at));
  return file;
}

TensorFile TensorFile::parse(std::string_view bytes) {
  uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{')
    fail("it is not a Gradfold model");
  std::memcpy(&length, bytes.data(), sizeof length);
  const std::string_view text = bytes.substr(sizeof length, length);
  if (text.size() != length) fail("it is cut short or damaged");
  const size_t key_at = text.find(kChecksumKey);
  if (key_at == std::string_view::npos || key_at + kChecksumKey.size() + kChecksumDigits > length) {
    fail("it has no checksum, so it is damaged or not a Gradfold model");
  }
  const size_t digits_at = sizeof length + key_at + kChecksumKey.size();
  if (bytes.substr(digits_at, kChecksumDigits) != checksum(bytes, digits_at)) {
    fail("it is damaged or cut short (its checksum does not match)");
  }

  const std::string_view data = bytes.substr(sizeof length + length);
  TensorFile file;
  try {
    const Json header = parse_json(text);
    size_t claimed = 0;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        entry.get_to(file.metadata_);
        continue;
      }
      const auto begin = as_count(entry.at("data_offsets").at(0));
      const auto end = as_count(entry.at("data_offsets").at(1));
      claimed += end - begin;
      if (begin > end || end > data.size() || claimed > data.size()) {
        fail("its tensor {} lies outside the file", name);
      }
      file.tensors_[name] = {entry.at("dtype").get<std::string>(),
                             std::string(data.substr(begin, end - begin))};
    }
  } catch (const Json::exception& error) {
    fail("its header is malformed ({})", error.what());
  }
  return file;
}

const std::string& TensorFile::metadata(const std::string& key) const {
  const auto found = metadata_.find(key);
  if (found == metadata_.end()) fail("it has no {} in its metadata", key);
  return found->second;
}

const std::string& TensorFile::bytes_of(const std::string& name, std::string_view dtype) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end() || found->second.dtype != dtype) {
    fail("it has no tensor {} of type {}", name, dtype);
  }
  return found->second.bytes;
}

}  // namespace gradfold
