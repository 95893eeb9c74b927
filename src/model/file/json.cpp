#include "model/file/json.h"

#include <nlohmann/json.hpp>

namespace gradfold {

nlohmann::json parse_json(std::string_view text) {
  constexpr int kMostDepth = 64;
  ptrdiff_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string && c == '\\') ++at;
    in_string = in_string != (c == '"');
    if (!in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > kMostDepth) fail("its JSON is nested deeper than the limit of {}", kMostDepth);
  }
  return nlohmann::json::parse(text);
}

size_t as_count(const nlohmann::json& value) {
  if (!value.is_number_unsigned())
    fail("it has {} in place of a count", value.is_number() ? value.dump() : value.type_name());
  return value.get<size_t>();
}

std::map<std::string, std::string> parse_texts(std::string_view text) {
  try {
    return parse_json(text).get<std::map<std::string, std::string>>();
  } catch (const nlohmann::json::exception& error) {
    fail("its JSON is malformed ({})", error.what());
  }
}

std::string dump_texts(const std::map<std::string, std::string>& texts) {
  return nlohmann::json(texts).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace gradfold
