// How columns are found by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

// For each wanted name, its position among `names`, if it has one. Failing an exact match, names
// may differ in case, Unicode form, spaces for underscores or a leading "# ", if no other name on
// either side matches in that way.
std::vector<std::optional<size_t>> match_names(const std::vector<std::string>& wanted,
                                               const std::vector<std::string>& names);

// A column is named by its header or, failing that, by its position from 0.
std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name);

// Calls find_name. A miss is a usage error that names `option` and suggests the nearest column.
size_t require_name(const std::vector<std::string>& names, std::string_view name,
                    std::string_view option);

// Whether the names are positions, as columns without a header get, with perhaps a few left out.
// Larger numbers, such as years, are real names.
bool are_positions(const std::vector<std::string>& names);

}  // namespace gradfold
