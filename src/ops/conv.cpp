#include "gradfold/conv.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"
#include "device/plugins.h"
#include "ops/convolver.h"

namespace gradfold::ops {
namespace {

using Axes = std::array<size_t, 4>;

constexpr size_t kMostSlices = 64;
constexpr size_t kMostSliceFloats = size_t{1} << 25;  // of all the slices' sums

void check_values(std::string_view name, size_t count, Axes shape) {
  size_t wanted = 1;
  bool overflows = false;
  for (const size_t extent : shape) overflows |= __builtin_mul_overflow(wanted, extent, &wanted);
  if (overflows || count != wanted)
    fail_usage("{} has {} values, but its shape is ({})", name, count, fmt::join(shape, ", "));
}

ConvGeometry geometry_of(const Conv& conv, bool transposed) {
  const Axes in = conv.input.shape;
  const Axes weight = conv.weight.shape;
  check_values("the input", conv.input.values.size(), in);
  check_values("the weight", conv.weight.values.size(), weight);
  const size_t filters = conv.options.shared_by.value_or(weight[0]);
  const size_t spanned = weight[1] * std::min(conv.options.groups, kLongestSide * kLongestSide);
  if (conv.options.shared_by && weight[0] != 1)
    fail_usage("a shared weight holds one filter, but this has {}", weight[0]);
  if (in[1] != (transposed ? filters : spanned)) {
    fail_usage(
        "the input ({}) has {} channels, but the weight ({}) with groups = {} needs {}; it is {}",
        fmt::join(in, ", "), in[1], fmt::join(weight, ", "), conv.options.groups,
        transposed ? filters : spanned,
        transposed ? "(in, out / groups, height, width)" : "(out, in / groups, height, width)");
  }
  const ConvGeometry geometry({in[2], in[3], in[1]}, transposed ? spanned : filters,
                              {weight[2], weight[3]}, conv.options, transposed);
  if (!conv.bias.empty() && conv.bias.size() != geometry.output().channels)
    fail_usage("the bias has {} values, but there are {} output channels", conv.bias.size(),
               geometry.output().channels);
  return geometry;
}

// A checked call. Each image is turned channels last, worked on, and turned back.
class Call {
 public:
  Call(const Conv& conv, bool transposed)
      : conv_(conv),
        geometry_(geometry_of(conv, transposed)),
        halo_(geometry_.halo()),
        line_((halo_.left + geometry_.large.width + halo_.right) * geometry_.large.channels),
        convolver_(geometry_, {nullptr, 0, line_, geometry_.large.channels},
                   View::packed(nullptr, geometry_.small), View::packed(nullptr, geometry_.small)) {
    convolver_.pack(conv.weight.values.data(), conv.bias.empty() ? nullptr : conv.bias.data());
  }

  void forward(const Context& context, std::span<float> out) const {
    require_cpu(context, "convolutions");
    check_values("out", out.size(), axes_of(conv_, geometry_));
    std::vector<Room> rooms(context.threads());
    for_each_task(context, batch(), [&](size_t image, size_t thread) {
      Room& room = prepared(rooms[thread]);
      load(room, conv_.input.values, image, !geometry_.transposed);
      map(room, !geometry_.transposed, out, image);
    });
  }

  void backward(const Context& context, std::span<const float> gradient,
                const ConvGradients& wanted) const {
    require_cpu(context, "convolutions");
    const size_t channels = geometry_.output().channels;
    check_values("the gradient", gradient.size(), axes_of(conv_, geometry_));
    if (!wanted.input.empty())
      check_values("the input's gradient", wanted.input.size(), conv_.input.shape);
    if (!wanted.weight.empty())
      check_values("the weight's gradient", wanted.weight.size(), conv_.weight.shape);
    if (!wanted.bias.empty())
      check_values("the bias's gradient", wanted.bias.size(), {channels, 1, 1, 1});

    // A slice's sums are the packed filters' and then the bias's.
    const size_t floats = round_up(convolver_.sums_floats() + channels, 16);
    const size_t slices =
        std::min({batch(), kMostSlices, std::max<size_t>(kMostSliceFloats / floats, 2)});
    Buffer<float> sums((slices + 1) * floats, 0);
    std::vector<Room> rooms(context.threads());
    for_each_task(context, slices, [&](size_t slice, size_t thread) {
      Room& room = prepared(rooms[thread]);
      float* sum = &sums[(slice + 1) * floats];
      const Range images = part_of(batch(), slices, slice);
      for (size_t image = images.begin; image < images.end; ++image) {
        const View upstream = load(room, gradient, image, geometry_.transposed);
        if (!wanted.bias.empty())
          add_up_pixels(geometry_.output(), upstream, sum + convolver_.sums_floats());
        if (!wanted.weight.empty()) {
          load(room, conv_.input.values, image, !geometry_.transposed);
          convolver_.correlate(large_in(room).data, room.small.data(), sum);
        }
        if (!wanted.input.empty()) map(room, geometry_.transposed, wanted.input, image);
      }
    });
    kernels::add_up_rows({slices, floats}, {sums.data() + floats, floats}, sums.data());
    std::fill(wanted.weight.begin(), wanted.weight.end(), 0.0F);
    if (!wanted.weight.empty()) convolver_.unpack(sums.data(), wanted.weight.data());
    std::copy_n(&sums[convolver_.sums_floats()], wanted.bias.size(), wanted.bias.begin());
  }

  static Axes axes_of(const Conv& conv, const ConvGeometry& geometry) {
    const Shape out = geometry.output();
    return {conv.input.shape[0], out.channels, out.height, out.width};
  }

 private:
  struct Room {
    Buffer<float> large;
    Buffer<float> small;
    Buffer<float> canvas;
  };

  size_t batch() const { return conv_.input.shape[0]; }

  Room& prepared(Room& room) const {
    if (room.large.empty())
      room = {{convolver_.canvas_floats(), 0},
              Buffer<float>(geometry_.small.size()),
              Buffer<float>(convolver_.canvas_floats())};
    return room;
  }

  View large_in(Room& room) const {
    const size_t pixel = geometry_.large.channels;
    return {&room.large[halo_.top * line_ + halo_.left * pixel], 0, line_, pixel};
  }

  View load(Room& room, std::span<const float> images, size_t image, bool large) const {
    const Shape shape = large ? geometry_.large : geometry_.small;
    const View view = large ? large_in(room) : View::packed(room.small.data(), shape);
    from_planes(shape, &images[image * shape.size()], view);
    return view;
  }

  void map(Room& room, bool to_small, std::span<float> images, size_t image) const {
    const Shape shape = to_small ? geometry_.small : geometry_.large;
    const View result = to_small ? View::packed(room.small.data(), shape)
                                 : convolver_.start_canvas(room.canvas.data());
    to_small ? convolver_.gather(large_in(room).data, result.data, false, false)
             : convolver_.scatter(room.small.data(), result);
    to_planes(shape, result, &images[image * shape.size()]);
  }

  const Conv& conv_;
  ConvGeometry geometry_;
  Halo halo_;
  size_t line_;
  Convolver convolver_;
};

}  // namespace

Axes conv2d_shape(const Conv& conv) { return Call::axes_of(conv, geometry_of(conv, false)); }

Axes conv_transpose2d_shape(const Conv& conv) {
  return Call::axes_of(conv, geometry_of(conv, true));
}

void conv2d(const Context& context, const Conv& conv, std::span<float> out) {
  Call(conv, false).forward(context, out);
}

void conv_transpose2d(const Context& context, const Conv& conv, std::span<float> out) {
  Call(conv, true).forward(context, out);
}

void conv2d_backward(const Context& context, const Conv& conv, std::span<const float> gradient,
                     const ConvGradients& gradients) {
  Call(conv, false).backward(context, gradient, gradients);
}

void conv_transpose2d_backward(const Context& context, const Conv& conv,
                               std::span<const float> gradient, const ConvGradients& gradients) {
  Call(conv, true).backward(context, gradient, gradients);
}

}  // namespace gradfold::ops
