#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/html.h"

namespace gradfold {
namespace {

using enum Series::Style;

constexpr double kLeft = 66;
constexpr double kRight = 344;
constexpr double kTop = 10;
constexpr double kBottom = 230;
constexpr size_t kMostLinePoints = 400;
constexpr std::array kColours{"#2467b3", "#d9690b", "#1b8a5a", "#b83280",
                              "#6b4fbb", "#8a6d1b", "#1596a8", "#c0392b"};

// The attributes of a path, for each Series::Style in turn.
constexpr std::array kStrokes{R"(stroke-width="2" stroke-linecap="round" stroke-linejoin="round")",
                              R"(stroke-width="4" stroke-linecap="round" stroke-opacity=".45")",
                              R"(stroke-width="5")", R"(stroke-dasharray="4 4")"};

bool is_drawable(Point point) { return std::fabs(point.x) < 1e300 && std::fabs(point.y) < 1e300; }

// An axis starts and ends at round numbers.
class Axis {
 public:
  Axis(const std::vector<Series>& all, double Point::*part, bool whole) {
    double least = INFINITY;
    double most = -INFINITY;
    for (const Series& series : all) {
      for (const Point point : series.points) {
        if (!is_drawable(point)) continue;
        least =
            std::min({least, point.*part, series.style == kBars && part == &Point::y ? 0 : least});
        most = std::max(most, point.*part);
      }
    }
    if (least > most) least = most = 0;
    const double span = most > least
                            ? std::max(most - least, std::max(1e-3 * std::fabs(most), 1e-100))
                            : std::max(std::fabs(most), 1.0);
    const double power = std::pow(10, std::floor(std::log10(span / 5)));
    for (const double factor : {10, 5, 2, 1})
      step_ = span / (factor * power) <= 5 ? factor * power : step_;
    if (whole) step_ = std::max(step_, 1.0);
    low_ = std::floor(least / step_) * step_;
    steps = std::max(1, static_cast<int>(std::ceil((most - low_) / step_ - 1e-9)));
  }

  double tick(int index) const { return std::round(low_ / step_ + index) * step_; }
  double place(double value, double from, double to) const {
    return from + (to - from) * (value - low_) / (steps * step_);
  }

  int steps = 1;

 private:
  double low_ = 0;
  double step_ = 1;
};

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="#566070">{}</text>)", x,
                     y, anchor, html::escape(text));
}

std::string grid(const Axis& across, const Axis& up) {
  std::string lines;
  std::string labels;
  for (int index = 0; index <= across.steps; ++index) {
    const double x = across.place(across.tick(index), kLeft, kRight);
    lines += fmt::format("M{:.1f} {}V{}", x, kTop, kBottom);
    labels += label(x, kBottom + 15, "middle", html::number(across.tick(index)));
  }
  for (int index = 0; index <= up.steps; ++index) {
    const double y = up.place(up.tick(index), kBottom, kTop);
    lines += fmt::format("M{} {:.1f}H{}", kLeft, y, kRight);
    labels += label(kLeft - 5, y + 4, "end", html::number(up.tick(index)));
  }
  return fmt::format(R"(<path d="{}" stroke="#e6e9ee"/>{})", lines, labels);
}

std::string path(const Series& series, const Axis& across, const Axis& up,
                 std::string_view colour) {
  const size_t count = series.points.size();
  const size_t stride = series.style == kLine ? count / kMostLinePoints + 1 : 1;
  std::string moves;
  for (size_t index = 0; index < count; ++index) {
    const Point point = series.points[index];
    if (!is_drawable(point) || (index % stride != 0 && index + 1 < count)) continue;
    const bool starts = moves.empty() || series.style == kDots || series.style == kBars;
    moves += fmt::format("{}{:.1f} {:.1f}", starts ? 'M' : 'L',
                         across.place(point.x, kLeft, kRight), up.place(point.y, kBottom, kTop));
    if (starts) moves += series.style == kBars ? fmt::format("V{}", kBottom) : "h0";
  }
  const char* stroke = kStrokes[static_cast<size_t>(series.style)];
  return fmt::format(R"(<path d="{}" fill="none" stroke="{}" {}/>)", moves, colour, stroke);
}

}  // namespace

std::string Chart::draw() const {
  const Axis across(series, &Point::x, x_is_whole);
  const Axis up(series, &Point::y, false);
  std::string drawing = grid(across, up) +
                        label((kLeft + kRight) / 2, kBottom + 32, "middle", x_label) +
                        "<g transform=\"rotate(-90)\">" +
                        label(-(kTop + kBottom) / 2, 11, "middle", y_label) + "</g>";
  std::string legend;
  size_t drawn = 0;
  for (const Series& one : series) {
    const char* colour = one.style == kGuide ? "#8791a0" : kColours[drawn++ % kColours.size()];
    drawing += path(one, across, up, colour);
    if (!one.name.empty())
      legend +=
          fmt::format(R"(<span style="color:{}">● {}</span>)", colour, html::escape(one.name));
  }
  return html::figure(
      title,
      fmt::format(
          R"(<svg width="362" height="268" viewBox="0 0 362 268" role="img" aria-label="{}">{}</svg><div class="legend">{}</div>)",
          html::escape(title), drawing, legend));
}

}  // namespace gradfold
