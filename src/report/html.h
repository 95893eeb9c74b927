// The pieces of a report. Every text that they are given stays text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradfold::html {

std::string escape(std::string_view text);
// Four significant digits.
std::string number(double value);
std::string percent(double fraction);

std::string paragraph(std::string_view text, std::string_view kind = "aside");
// Nothing if `body`, which is markup, is empty.
std::string section(std::string_view title, std::string_view body);
std::string figure(std::string_view caption, std::string_view body);
// The first row is the header.
std::string table(const std::vector<std::vector<std::string>>& rows);
// Shares of 1, largest first.
std::string bars(const std::vector<std::pair<std::string, double>>& fractions);
std::string image(std::string_view png, std::string_view description);

// With its own styles, which reach nothing outside it.
std::string fragment(std::string_view body);
// Loads nothing, and runs nothing.
std::string page(std::string_view title, std::string_view fragment);

}  // namespace gradfold::html
