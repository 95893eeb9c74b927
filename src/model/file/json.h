#pragma once

#include <algorithm>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {

// Refuses deep nesting, since copying and printing a value recurse.
nlohmann::json parse_json(std::string_view text);

// Throws unless the value is a whole number, 0 or more.
size_t as_count(const nlohmann::json& value);

// These read and write a JSON object whose values are all text.
std::map<std::string, std::string> parse_texts(std::string_view text);
std::string dump_texts(const std::map<std::string, std::string>& texts);

// Returns the enumerator at the position of `name` among `names`. Throws if it is not there.
template <class Enum>
Enum enum_named(std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("it uses {}, which this version does not know", quote(name));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace gradfold
