#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

namespace gradfold {

// Refuses deep nesting, since copying and printing a value recurse.
nlohmann::json parse_json(std::string_view text);

// Throws unless it is a whole number from 0.
size_t as_count(const nlohmann::json& value);

// An object whose values are all text.
std::map<std::string, std::string> parse_texts(std::string_view text);
std::string dump_texts(const std::map<std::string, std::string>& texts);

// The position of `name` among `names`. Throws if it is not there.
size_t position_of(std::string_view name, std::span<const std::string_view> names);

template <class Enum>
Enum enum_named(std::string_view name, std::span<const std::string_view> names) {
  return static_cast<Enum>(position_of(name, names));
}

}  // namespace gradfold
