#include "io/images/array_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"

namespace gradfold {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct ItemType {
  std::string_view npy;
  char idx;
  Storage storage;
};
constexpr std::array kTypes{
    ItemType{"u1", 0x08, Storage::kUint8},   ItemType{"i1", 0x09, Storage::kInt8},
    ItemType{"i2", 0x0b, Storage::kInt16},   ItemType{"i4", 0x0c, Storage::kInt32},
    ItemType{"f4", 0x0d, Storage::kFloat32}, ItemType{"f8", 0x0e, Storage::kFloat64},
    ItemType{"b1", 0, Storage::kUint8},      ItemType{"i8", 0, Storage::kInt64},
    ItemType{"u2", 0, Storage::kUint16},     ItemType{"u4", 0, Storage::kUint32},
    ItemType{"u8", 0, Storage::kUint64},     ItemType{"f2", 0, Storage::kFloat16}};

struct ArrayHeader {
  std::vector<size_t> axes;
  const ItemType* type = nullptr;
  bool big_endian = false;
  size_t bytes = 0;
};

size_t read_integer(std::string_view bytes, size_t at, size_t count, bool big_endian) {
  if (at + count > bytes.size()) fail("it ends within its header");
  size_t value = 0;
  for (size_t i = 0; i < count; ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : count - 1 - i)]);
  return value;
}

const ItemType* idx_type(char code) {
  const auto* found = std::ranges::find(kTypes, code, &ItemType::idx);
  return code != 0 && found != kTypes.end() ? found : nullptr;
}

ArrayHeader idx_header(std::string_view bytes) {
  ArrayHeader header{{}, idx_type(bytes[2]), true, 4};
  for (size_t axis = 0; axis < static_cast<uint8_t>(bytes[3]); ++axis, header.bytes += 4)
    header.axes.push_back(read_integer(bytes, header.bytes, 4, true));
  return header;
}

// The header is a Python dictionary, of which only three values matter.
ArrayHeader npy_header_of(std::string_view bytes) {
  const size_t length_bytes = read_integer(bytes, 6, 1, false) == 1 ? 2 : 4;
  const size_t length = read_integer(bytes, 8, length_bytes, false);
  const std::string_view text = bytes.substr(8 + length_bytes, length);
  if (text.size() < length) fail("it ends within its header");
  const auto value_of = [&](std::string_view key, std::string_view ends) {
    const size_t colon = text.find(':', text.find(key));
    const std::string_view rest =
        colon == std::string_view::npos ? "" : trim(text.substr(colon + 1));
    if (rest.empty()) fail("its header has no {}", key);
    return rest.substr(1, rest.find_first_of(ends, 1) - 1);
  };
  const std::string_view code = value_of("descr", "'\"");
  const auto* type = std::ranges::find(kTypes, code.substr(code.empty() ? 0 : 1), &ItemType::npy);
  if (type == kTypes.end()) fail("it holds the type {}, not plain numbers", quote(code));
  ArrayHeader header{{}, type, code.front() == '>', 8 + length_bytes + length};
  for (const std::string& extent : split(value_of("shape", ")"), ',')) {
    const int64_t value = parse_integer(extent).value_or(-1);
    if (value < 0) fail("its shape holds {}", quote(extent));
    header.axes.push_back(value);
  }
  if (!value_of("fortran_order", ",}").starts_with("alse") && header.axes.size() > 1)
    fail("it is in Fortran order; save numpy.ascontiguousarray of it");
  return header;
}

}  // namespace

bool is_array_file(std::string_view start) {
  return start.starts_with(kNpyMagic) ||
         (start.size() >= 4 && start[0] == 0 && start[1] == 0 && idx_type(start[2]) != nullptr);
}

ArrayFile parse_array(const std::string& path, std::string bytes) try {
  if (!is_array_file(bytes)) {
    const std::optional<FileKind> kind = chess::identify_any(bytes);
    fail("it is {}", kind ? describe_mismatch(*kind, Content::kArray) : "neither IDX nor .npy");
  }
  const ArrayHeader header =
      bytes.starts_with(kNpyMagic) ? npy_header_of(bytes) : idx_header(bytes);
  const size_t item = header.type->npy[1] - '0';
  size_t wanted = item;
  bool overflows = false;
  for (const size_t extent : header.axes)
    overflows |= __builtin_mul_overflow(wanted, extent, &wanted);
  if (overflows || wanted != bytes.size() - header.bytes) {
    fail(
        "its shape ({}) does not fit its {} bytes of values, so it is cut short or damaged; get a "
        "new copy",
        fmt::join(header.axes, ", "), bytes.size() - header.bytes);
  }
  const auto owner = std::make_shared<std::string>(std::move(bytes.erase(0, header.bytes)));
  for (size_t at = 0; header.big_endian && item > 1 && at < wanted; at += item)
    std::reverse(&(*owner)[at], &(*owner)[at] + item);
  return {header.axes,
          {.data = owner->data(),
           .rows = wanted / item,
           .storage = header.type->storage,
           .stride = static_cast<ptrdiff_t>(item),
           .owner = owner}};
} catch (const Error& error) {
  fail("cannot read {}: {}", path, error.what());
}

std::string npy_header(const std::vector<size_t>& axes) {
  std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}",
                                 fmt::join(axes, ", "));
  text.resize(round_up(text.size() + 11, 64) - 11, ' ');
  text += '\n';
  return std::string(kNpyMagic) +
         std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} +
         text;
}

}  // namespace gradfold
