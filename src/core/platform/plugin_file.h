#pragma once

#include <string_view>

namespace gradfold {

// Loads libgradfold_NAME.so for good, and returns its `gradfold_plugin`: a struct that starts with
// the version that it was built for. Errors say why not, and leave it to the caller to name the
// use.
const void* load_plugin_file(std::string_view name);

}  // namespace gradfold
