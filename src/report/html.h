// The pieces of a report. Each escapes its text, but takes a `body` or a `fragment` as markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradfold::html {

std::string escape(std::string_view text);
// Writes four significant digits, or a whole number from 10,000 up to 10 million.
std::string number(double value);
std::string percent(double fraction);

std::string paragraph(std::string_view text, std::string_view kind = "aside");
// A section with an empty body is left out.
std::string section(std::string_view title, std::string_view body);
std::string figure(std::string_view caption, std::string_view body);
// The first row is the header.
std::string table(const std::vector<std::vector<std::string>>& rows);
// Draws a bar for each named fraction. The largest must come first.
std::string bars(const std::vector<std::pair<std::string, double>>& fractions);
std::string image(std::string_view png, std::string_view description);

// Wraps `body` with styles that reach nothing outside it, so that a notebook can show it.
std::string fragment(std::string_view body);
// The page's policy forbids it to load or run anything.
std::string page(std::string_view title, std::string_view fragment);

}  // namespace gradfold::html
