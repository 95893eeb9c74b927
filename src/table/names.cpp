#include "table/names.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "core/unicode.h"

namespace gradfold {
namespace {

// LightGBM stores names with underscores for spaces, and NumPy writes a header as a comment.
std::string loose_name(std::string_view name) {
  if (name.starts_with("# ")) name.remove_prefix(2);
  std::string key = folded(trim(name));
  std::ranges::replace(key, ' ', '_');
  return key;
}

}  // namespace

std::vector<std::optional<size_t>> match_names(const std::vector<std::string>& wanted,
                                               const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, size_t> unmatched;
  for (size_t column = 0; column < names.size(); ++column) unmatched.emplace(names[column], column);
  std::vector<std::optional<size_t>> found(wanted.size());
  struct Alike {
    std::vector<size_t> wanted;
    std::vector<size_t> columns;
  };
  std::unordered_map<std::string, Alike> alike;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (const auto exact = unmatched.extract(wanted[index])) {
      found[index] = exact.mapped();
    } else {
      alike[loose_name(wanted[index])].wanted.push_back(index);
    }
  }
  if (alike.empty()) return found;
  for (const auto& [name, column] : unmatched) {
    if (const auto near = alike.find(loose_name(name)); near != alike.end())
      near->second.columns.push_back(column);
  }
  for (const auto& [key, some] : alike) {
    if (some.wanted.size() == 1 && some.columns.size() == 1)
      found[some.wanted.front()] = some.columns.front();
  }
  return found;
}

std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return found - names.begin();
  if (const std::optional<int64_t> position = parse_integer(name)) {
    if (*position >= 0 && std::cmp_less(*position, names.size())) return *position;
    return std::nullopt;
  }
  const std::string key = loose_name(name);
  const auto is_alike = [&](const std::string& other) { return loose_name(other) == key; };
  if (std::ranges::count_if(names, is_alike) != 1) return std::nullopt;
  return std::ranges::find_if(names, is_alike) - names.begin();
}

size_t require_name(const std::vector<std::string>& names, std::string_view name,
                    std::string_view option) {
  if (const auto index = find_name(names, name)) return *index;
  fail_usage("{}: there is no column {}; {}", option, quote(name), suggest(name, names));
}

bool are_positions(const std::vector<std::string>& names) {
  constexpr size_t kMostGone = 64;
  return std::ranges::all_of(names, [&](const std::string& name) {
    const int64_t position = parse_integer(name).value_or(-1);
    return position >= 0 && std::cmp_less(position, names.size() + kMostGone);
  });
}

}  // namespace gradfold
