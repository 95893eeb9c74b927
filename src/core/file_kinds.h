// Recognises a file by its first bytes, so that a reader that refuses it can say what it is.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace gradfold {

// What a file holds, or what a reader wants. An archive may hold anything.
enum class Content { kTable, kArray, kPicture, kPositions, kModel, kNet, kAnything };

struct FileKind {
  std::string_view name;  // such as "a zip archive"
  Content content;
  std::string_view advice;  // tells the user how to make the file readable
};

inline constexpr size_t kBytesThatTellKinds = size_t{1} << 16;

// Returns nothing for what may be CSV or LibSVM, or for chess positions (see chess::identify_any).
std::optional<FileKind> identify_file(std::string_view bytes);

// Words to follow "it is", such as "a zip archive, not a model; unpack it first".
std::string describe_mismatch(const FileKind& kind, Content wanted);

}  // namespace gradfold
