#include "core/fail.h"

#include <algorithm>
#include <string>

namespace gradfold {

void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  std::string message = fmt::vformat(format, args);
  // Quoted input may hold line breaks or terminal escapes.
  std::replace_if(
      message.begin(), message.end(), [](unsigned char c) { return c < ' '; }, ' ');
  throw Error(kind, message);
}

}  // namespace gradfold
