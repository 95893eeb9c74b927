#pragma once

#include <string>

#include "core/file_bytes.h"
#include "gradfold/context.h"

namespace gradfold {

// A file's text in UTF-8, without a byte-order mark.
struct TextFile {
  std::string path;
  FileBytes text;
  std::string encoding = "UTF-8";  // that it was stored in
};

// `encoding` is a name that iconv knows. If it is empty, the bytes are in the form of Unicode that
// ICU finds, or if in none then in `code_page`, whose default is Windows-1252. A file of another
// format is refused by that format's name.
TextFile decode_text(const Context& context, std::string path, FileBytes bytes,
                     std::string encoding, const std::string& code_page = "");

}  // namespace gradfold
