// Small text helpers. None depends on the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The whole of `text` as a number, such as "-1.5e3", "+2" or "inf".
std::optional<double> parse_number(std::string_view text, char decimal = '.');
std::optional<int64_t> parse_integer(std::string_view text);

// "512M", "1.5GiB" or a plain count, in powers of 1024. `name` is the setting's, for the error.
size_t parse_bytes(std::string_view text, std::string_view name);

// The shortest text that reads back as the same number; whole numbers have no point.
std::string format_number(double number);

std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator);
std::string lower_case(std::string_view text);

// In single quotes, and cut short if it is long: for input echoed in a message.
std::string quote(std::string_view text);
// "1 row", "2 rows".
std::string count_of(size_t count, std::string_view noun);

// "did you mean 'x'?" for the known name nearest to `name`, or else a list of some known names.
std::string suggest(std::string_view name, const std::vector<std::string>& known);

}  // namespace gradfold
