// Universal Binary JSON, which XGBoost writes by default.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace gradfold {

// Whether the bytes begin with an object, and the type of its first key's length or its own count.
inline bool is_ubjson(std::string_view bytes) {
  return bytes.starts_with('{') && bytes.substr(1, 1).find_first_of("iUIlL#") == 0;
}

// Takes memory in proportion to the bytes, whatever sizes they claim.
nlohmann::json parse_ubjson(std::string_view bytes);

}  // namespace gradfold
