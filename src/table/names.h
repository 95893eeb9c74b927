// How columns are found by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

// For each wanted name, its position among `names`, if it has one. A name that is not there as it
// stands may differ in case, in Unicode form, in spaces for underscores or by a leading "# ", where
// only one unmatched name on each side does.
std::vector<std::optional<size_t>> match_names(const std::vector<std::string>& wanted,
                                               const std::vector<std::string>& names);

// A column is named by its header or, failing that, by its position from 0.
std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name);

// As find_name, but a miss is a usage error that names `option` and suggests the nearest column.
size_t require_name(const std::vector<std::string>& names, std::string_view name,
                    std::string_view option);

// Whether these are the names that columns without a header get, of which a few may be gone.
// Others that are numbers, such as years, are real names.
bool are_positions(const std::vector<std::string>& names);

}  // namespace gradfold
