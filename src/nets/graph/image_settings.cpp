#include "nets/graph/image_settings.h"

#include <fmt/ranges.h>

#include "core/fail.h"

namespace gradfold {
namespace {

using Pair = std::array<size_t, 2>;
constexpr auto kLongest = static_cast<int64_t>(ops::kLongestSide);

// Reads sizes that have a value for each axis along which a layer slides.
class SizeReader {
 public:
  SizeReader(SettingReader& settings, Shape in, std::string_view type)
      : settings_(settings), has_one_axis_(is_one_dimensional(type)) {
    if (has_one_axis_ && in.height > 1)
      fail("it takes a signal, but its input is an image of {}; start with a signal layer",
           describe(in));
  }

  // One number stands for every axis. `low` is also what leaves an axis as it is.
  Pair pair(const std::string& key, int64_t low, std::optional<Pair> fallback) {
    if (!fallback) settings_.text(key);
    const std::vector<int64_t> values = settings_.integers(key, low, kLongest);
    if (values.empty() && fallback) return *fallback;
    if (values.empty() || values.size() > (has_one_axis_ ? 1 : 2))
      fail("{} must be one number{}", key, has_one_axis_ ? "" : ", or [height, width]");
    return {static_cast<size_t>(has_one_axis_ ? low : values.front()),
            static_cast<size_t>(values.back())};
  }

  std::array<int64_t, 4> padding(Pair kernel, Pair dilation) {
    if (settings_.text("padding", "") == "same") {
      const auto y = static_cast<int64_t>((kernel[0] - 1) * dilation[0]);
      const auto x = static_cast<int64_t>((kernel[1] - 1) * dilation[1]);
      return {y / 2, y - y / 2, x / 2, x - x / 2};
    }
    const std::vector<int64_t> given = settings_.integers("padding", -kLongest, kLongest);
    if (given.empty()) return {};
    if (has_one_axis_) {
      if (given.size() > 2) fail("padding must be one number, [before, after] or \"same\"");
      return {0, 0, given.front(), given.back()};
    }
    if (given.size() <= 2) return {given.front(), given.front(), given.back(), given.back()};
    if (given.size() != 4)
      fail("padding must be one number, [height, width], [top, bottom, left, right] or \"same\"");
    return {given[0], given[1], given[2], given[3]};
  }

 private:
  SettingReader& settings_;
  bool has_one_axis_;
};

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

ops::ConvGeometry read_convolution(SettingReader& settings, Shape in, std::string_view type,
                                   const std::function<Shape(const std::string&)>& shape_of) {
  SizeReader sizes(settings, in, type);
  const Pair kernel = sizes.pair("kernel", 1, {});
  ops::ConvOptions options{.stride = sizes.pair("stride", 1, Pair{1, 1}),
                           .dilation = sizes.pair("dilation", 1, Pair{1, 1}),
                           .groups = settings.count("groups", 1, ops::kLongestSide, 1),
                           .output_padding = sizes.pair("output_padding", 0, Pair{0, 0})};
  options.padding = sizes.padding(kernel, options.dilation);
  std::optional<size_t> channels;
  if (settings.has("like")) {
    const Shape like = shape_of(settings.text("like"));
    options.output_size = {like.height, like.width};
    channels = like.channels;
  }
  if (settings.has("output_size")) options.output_size = sizes.pair("output_size", 1, {});
  if (settings.flag("shared", false)) options.shared_by = 0;
  return {in, settings.count("size", 1, ops::kLongestSide, channels), kernel, options,
          type.starts_with("conv_transpose")};
}

kernels::Pooling read_pooling(SettingReader& settings, Shape in, std::string_view type) {
  SizeReader sizes(settings, in, type);
  const bool global = type.starts_with("global");
  const Pair kernel = global ? Pair{in.height, in.width} : sizes.pair("kernel", 1, {});
  const Pair stride = global ? kernel : sizes.pair("stride", 1, kernel);
  const Pair padding = global ? Pair{} : sizes.pair("padding", 0, Pair{});
  if (2 * padding[0] > kernel[0] || 2 * padding[1] > kernel[1])
    fail("padding may be at most half of the kernel");
  const auto y = static_cast<int64_t>(padding[0]);
  const auto x = static_cast<int64_t>(padding[1]);
  const ops::ConvGeometry slid({in.height, in.width, 1}, 1, kernel, {stride, {y, y, x, x}}, false);
  return {in, {slid.small.height, slid.small.width, in.channels}, slid.window};
}

float read_norm_epsilon(SettingReader& settings) {
  const double epsilon = settings.real("norm_epsilon", 1e-5);
  if (epsilon < 1e-30 || epsilon > 1000)
    fail("norm_epsilon must be from 1e-30 to 1000; got {}", epsilon);
  return static_cast<float>(epsilon);
}

}  // namespace gradfold
