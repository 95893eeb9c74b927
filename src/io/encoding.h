#pragma once

#include <string>

#include "core/platform/files.h"
#include "gradfold/context.h"

namespace gradfold {

// A file's text in UTF-8, without a byte-order mark.
struct TextFile {
  std::string path;
  FileBytes text;
  std::string encoding = "UTF-8";  // that it was stored in
};

// `encoding` is a name that iconv knows. If it is empty, a byte-order mark decides, and text that
// is not UTF-8 is in the encoding `usual`, or else Windows-1252. A file of another format is
// refused by that format's name.
TextFile decode_text(const Context& context, std::string path, FileBytes bytes,
                     std::string encoding, const std::string& usual = "");

}  // namespace gradfold
