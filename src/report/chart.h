#pragma once

#include <string>
#include <vector>

namespace gradfold {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  enum class Style { kLine, kDots, kBars, kGuide };

  std::vector<Point> points;
  std::string name = {};  // for the legend
  Style style = Style::kLine;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series = {};
  bool x_is_whole = false;

  // Returns a figure with inline SVG. Points that are not finite are left out.
  std::string draw() const;
};

}  // namespace gradfold
