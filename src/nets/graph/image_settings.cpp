#include "nets/graph/image_settings.h"

#include <fmt/ranges.h>

#include "core/fail.h"

namespace gradfold {
namespace {

using Pair = std::array<size_t, 2>;
constexpr auto kLongest = static_cast<int64_t>(ops::kLongestSide);

// One number stands for both axes.
Pair read_pair(SettingReader& settings, const std::string& key, int64_t low,
               std::optional<Pair> fallback) {
  if (!fallback) settings.text(key);
  const std::vector<int64_t> values = settings.integers(key, low, kLongest);
  if (values.empty() && fallback) return *fallback;
  if (values.empty() || values.size() > 2) fail("{} must be one number, or [height, width]", key);
  return {static_cast<size_t>(values.front()), static_cast<size_t>(values.back())};
}

std::array<int64_t, 4> read_padding(SettingReader& settings, Pair kernel, Pair dilation) {
  if (settings.text("padding", "") == "same") {
    const auto y = static_cast<int64_t>((kernel[0] - 1) * dilation[0]);
    const auto x = static_cast<int64_t>((kernel[1] - 1) * dilation[1]);
    return {y / 2, y - y / 2, x / 2, x - x / 2};
  }
  const std::vector<int64_t> given = settings.integers("padding", -kLongest, kLongest);
  if (given.empty()) return {};
  if (given.size() <= 2) return {given.front(), given.front(), given.back(), given.back()};
  if (given.size() != 4)
    fail("padding must be one number, [height, width], [top, bottom, left, right] or \"same\"");
  return {given[0], given[1], given[2], given[3]};
}

}  // namespace

std::vector<size_t> axes_of(Shape shape) {
  if (shape.pixels() == 1) return {shape.channels};
  return {shape.channels, shape.height, shape.width};
}

std::string describe(Shape shape) { return fmt::to_string(fmt::join(axes_of(shape), " × ")); }

Shape read_shape(SettingReader& settings) {
  settings.text("shape");
  std::vector<int64_t> axes = settings.integers("shape", 1, kLongest);
  if (axes.size() == 2) axes.insert(axes.begin(), 1);
  if (axes.size() != 3) fail("shape must be [channels, height, width]");
  return {static_cast<size_t>(axes[1]), static_cast<size_t>(axes[2]), static_cast<size_t>(axes[0])};
}

ops::ConvGeometry read_convolution(SettingReader& settings, Shape in, bool transposed,
                                   const std::function<Shape(const std::string&)>& shape_of) {
  const Pair kernel = read_pair(settings, "kernel", 1, {});
  ops::ConvOptions options{.stride = read_pair(settings, "stride", 1, Pair{1, 1}),
                           .dilation = read_pair(settings, "dilation", 1, Pair{1, 1}),
                           .groups = settings.count("groups", 1, ops::kLongestSide, 1),
                           .output_padding = read_pair(settings, "output_padding", 0, Pair{0, 0})};
  options.padding = read_padding(settings, kernel, options.dilation);
  std::optional<size_t> channels;
  if (settings.has("like")) {
    const Shape like = shape_of(settings.text("like"));
    options.output_size = {like.height, like.width};
    channels = like.channels;
  }
  if (settings.has("output_size")) options.output_size = read_pair(settings, "output_size", 1, {});
  if (settings.flag("shared", false)) options.shared_by = 0;
  return {in, settings.count("size", 1, ops::kLongestSide, channels), kernel, options, transposed};
}

kernels::Pooling read_pooling(SettingReader& settings, Shape in, bool global) {
  const Pair kernel = global ? Pair{in.height, in.width} : read_pair(settings, "kernel", 1, {});
  const Pair stride = global ? kernel : read_pair(settings, "stride", 1, kernel);
  const Pair padding = global ? Pair{} : read_pair(settings, "padding", 0, Pair{});
  if (2 * padding[0] > kernel[0] || 2 * padding[1] > kernel[1])
    fail("padding may be at most half of the kernel");
  const auto y = static_cast<int64_t>(padding[0]);
  const auto x = static_cast<int64_t>(padding[1]);
  const ops::ConvGeometry sizes({in.height, in.width, 1}, 1, kernel, {stride, {y, y, x, x}}, false);
  return {in, {sizes.small.height, sizes.small.width, in.channels}, sizes.window};
}

}  // namespace gradfold
