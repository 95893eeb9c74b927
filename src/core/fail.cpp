#include "core/fail.h"

#include <algorithm>
#include <string>

namespace gradfold {

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  std::string message = fmt::vformat(format, args);
  // Quoted input may hold line breaks or terminal escapes.
  std::ranges::replace_if(
      message, [](unsigned char c) { return c < ' '; }, ' ');
  throw Error(kind, message);
}

}  // namespace gradfold
