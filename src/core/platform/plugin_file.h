#pragma once

#include <string_view>

namespace gradfold {

// Loads libgradfold_NAME.so, which is never unloaded, and returns its `gradfold_plugin`: a struct
// that starts with the version that it was built for. The caller says in errors what it was for.
const void* load_plugin_file(std::string_view name);

}  // namespace gradfold
