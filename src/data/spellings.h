// How values are spelled in text.
#pragma once

#include <optional>
#include <string_view>

namespace gradfold {

// "", "NA", "null", "?" and the like: missing in any column.
bool spells_missing(std::string_view text);

// Also "None", "-" and the like, which are ordinary labels in a column of text.
bool spells_missing_number(std::string_view text);

// 1 or 0 for "true" or "false" in any case.
std::optional<double> parse_boolean(std::string_view text);

// Seconds since 1970 for an ISO 8601 date, with an optional time and zone. No zone means UTC.
std::optional<double> parse_timestamp(std::string_view text);

// A number in a spelling that we do not read, such as "1,5", "12 000", "$3" or "40%".
bool resembles_number(std::string_view text);

}  // namespace gradfold
