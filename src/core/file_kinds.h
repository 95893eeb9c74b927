// What a file is by its first bytes, so that a reader that cannot take it can say so.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace gradfold {

// What a file holds, or what a reader wants. An archive may hold anything.
enum class Content { kTable, kArray, kPicture, kPositions, kModel, kNet, kAnything };

struct FileKind {
  std::string_view name;  // with its article
  Content content;
  std::string_view advice;  // how to make use of it
};

// How much of a file's start is looked at.
inline constexpr size_t kBytesThatTellKinds = size_t{1} << 16;

// Nothing that can be delimited text or LibSVM has a kind. Nor have chess positions; see
// chess::identify_any.
std::optional<FileKind> identify_file(std::string_view bytes);

// "a zip archive, not a model; unpack it first", to follow "it is".
std::string describe_mismatch(const FileKind& kind, Content wanted);

}  // namespace gradfold
