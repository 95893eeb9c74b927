#include "gradfold/conv.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"
#include "device/plugins.h"
#include "ops/convolver.h"
#include "ops/winograd.h"

namespace gradfold::ops {
namespace {

using Axes = std::array<size_t, 4>;

constexpr size_t kMostSlices = 64;
constexpr size_t kSlicePixels = 1024;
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

Axes output_axes(const Conv& conv, const ConvGeometry& geometry) {
  const Shape out = geometry.output();
  return {conv.input.shape[0], out.channels, out.height, out.width};
}

const float* bias_of(const Conv& conv) { return conv.bias.empty() ? nullptr : conv.bias.data(); }

// Each way below turns some images channels last, works on them in one thread's Room, and turns
// them back. Its sums for the filters' gradient are in a packed form.
class DirectWay {
 public:
  struct Room {
    Buffer<float> large;
    Buffer<float> small;
    Buffer<float> canvas;
  };

  DirectWay(const Conv& conv, const ConvGeometry& geometry)
      : input_(conv.input.values),
        geometry_(geometry),
        halo_(geometry_.halo()),
        line_((halo_.left + geometry_.large.width + halo_.right) * geometry_.large.channels),
        convolver_(geometry_, {nullptr, 0, line_, geometry_.large.channels},
                   View::packed(nullptr, geometry_.small), View::packed(nullptr, geometry_.small)) {
    convolver_.pack(conv.weight.values.data(), bias_of(conv));
  }

  static size_t images_at_once() { return 1; }
  size_t sums_floats() const { return convolver_.sums_floats(); }
  Room new_room() const {
    return {{convolver_.canvas_floats(), 0},
            Buffer<float>(geometry_.small.size()),
            Buffer<float>(convolver_.canvas_floats())};
  }

  void forward(Room& room, Range images, std::span<float> out) const {
    load(room, input_, images.begin, !geometry_.transposed);
    map(room, !geometry_.transposed, out, images.begin);
  }

  // Returns the gradient, channels last.
  View backward(Room& room, Range images, std::span<const float> gradient, float* sums,
                std::span<float> input_gradient) const {
    const View upstream = load(room, gradient, images.begin, geometry_.transposed);
    if (sums != nullptr) {
      load(room, input_, images.begin, !geometry_.transposed);
      convolver_.correlate(large_in(room).data, room.small.data(), sums);
    }
    if (!input_gradient.empty()) map(room, geometry_.transposed, input_gradient, images.begin);
    return upstream;
  }

  void unpack(Room& /*room*/, float* sums, float* gradient) const {
    convolver_.unpack(sums, gradient);
  }

 private:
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

  std::span<const float> input_;
  ConvGeometry geometry_;
  Halo halo_;
  size_t line_;
  Convolver convolver_;
};

class WinogradWay {
 public:
  struct Room {
    Buffer<float> in;
    Buffer<float> in_gradient;
    Buffer<float> out;
    Buffer<float> scratch;
  };

  WinogradWay(const Conv& conv, const ConvGeometry& geometry, bool for_backward)
      : input_(conv.input.values), in_(geometry.large), out_(geometry.small), winograd_(geometry) {
    winograd_.pack(conv.weight.values.data(), bias_of(conv), for_backward);
  }

  size_t images_at_once() const { return winograd_.images_at_once(); }
  size_t sums_floats() const { return winograd_.sums_floats(); }
  Room new_room() const {
    return {
        Buffer<float>(images_at_once() * in_.size()), Buffer<float>(images_at_once() * in_.size()),
        Buffer<float>(images_at_once() * out_.size()), Buffer<float>(winograd_.scratch_floats())};
  }

  void forward(Room& room, Range images, std::span<float> out) const {
    const View result = View::packed(room.out.data(), out_);
    winograd_.forward(images.size(), load(room.in, in_, input_, images), result, false,
                      room.scratch.data());
    store(result, out_, out, images);
  }

  View backward(Room& room, Range images, std::span<const float> gradient, float* sums,
                std::span<float> input_gradient) const {
    const View upstream = load(room.out, out_, gradient, images);
    const View in = sums != nullptr ? load(room.in, in_, input_, images) : View{};
    const View to = input_gradient.empty() ? View{} : View::packed(room.in_gradient.data(), in_);
    if (to.data != nullptr) zero_images(in_, images.size(), to);
    winograd_.backward(images.size(), in, upstream, {to, sums}, room.scratch.data());
    if (to.data != nullptr) store(to, in_, input_gradient, images);
    return upstream;
  }

  void unpack(Room& room, float* sums, float* gradient) const {
    winograd_.unpack(sums, gradient, room.scratch.data());
  }

 private:
  static View load(Buffer<float>& room, Shape shape, std::span<const float> all, Range images) {
    const View view = View::packed(room.data(), shape);
    for (size_t i = 0; i < images.size(); ++i)
      from_planes(shape, &all[(images.begin + i) * shape.size()], view.of_sample(i));
    return view;
  }

  static void store(View view, Shape shape, std::span<float> all, Range images) {
    for (size_t i = 0; i < images.size(); ++i)
      to_planes(shape, view.of_sample(i), &all[(images.begin + i) * shape.size()]);
  }

  std::span<const float> input_;
  Shape in_;
  Shape out_;
  Winograd winograd_;
};

// Calls visit(way, room_of), where room_of(thread) gives that thread's room.
template <class Visit>
void with_way(const Context& context, const Conv& conv, const ConvGeometry& geometry,
              bool for_backward, const Visit& visit) {
  require_cpu(context, "convolutions");
  const auto run = [&]<class Way>(const Way& way) {
    std::vector<std::optional<typename Way::Room>> rooms(context.threads());
    visit(way, [&](size_t thread) -> typename Way::Room& {
      return rooms[thread] ? *rooms[thread] : rooms[thread].emplace(way.new_room());
    });
  };
  conv.options.winograd&& Winograd::suits(geometry) ? run(WinogradWay(conv, geometry, for_backward))
                                                    : run(DirectWay(conv, geometry));
}

void run_forward(const Context& context, const Conv& conv, bool transposed, std::span<float> out) {
  const ConvGeometry geometry = geometry_of(conv, transposed);
  check_values("out", out.size(), output_axes(conv, geometry));
  with_way(context, conv, geometry, false, [&](const auto& way, const auto& room_of) {
    for_each_slice(context, conv.input.shape[0], way.images_at_once(),
                   [&](Range images, size_t thread) { way.forward(room_of(thread), images, out); });
  });
}

void run_backward(const Context& context, const Conv& conv, bool transposed,
                  std::span<const float> gradient, const ConvGradients& wanted) {
  const ConvGeometry geometry = geometry_of(conv, transposed);
  const Shape shape = geometry.output();
  check_values("the gradient", gradient.size(), output_axes(conv, geometry));
  if (!wanted.input.empty())
    check_values("the input's gradient", wanted.input.size(), conv.input.shape);
  if (!wanted.weight.empty())
    check_values("the weight's gradient", wanted.weight.size(), conv.weight.shape);
  if (!wanted.bias.empty())
    check_values("the bias's gradient", wanted.bias.size(), {shape.channels, 1, 1, 1});
  with_way(
      context, conv, geometry, !wanted.input.empty(), [&](const auto& way, const auto& room_of) {
        // A slice's sums are the weight's and then the bias's.
        const size_t floats = round_up(wanted.weight.size() + shape.channels, 16);
        const size_t batch = conv.input.shape[0];
        const size_t turns = ceil_div(batch, way.images_at_once());
        // A slice has pixels enough to pay for unpacking its sums.
        const size_t slices =
            std::min({turns, kMostSlices, ceil_div(batch * geometry.small.pixels(), kSlicePixels),
                      std::max<size_t>(kMostSliceFloats / floats, 2)});
        Buffer<float> sums(std::max<size_t>(slices, 1) * floats, 0);
        std::vector<Buffer<float>> packed(context.threads());
        for_each_task(context, slices, [&](size_t slice, size_t thread) {
          packed[thread].reset(wanted.weight.empty() ? 0 : way.sums_floats());
          std::ranges::fill(packed[thread], 0.0F);
          float* sum = &sums[slice * floats];
          const Range own = part_of(turns, slices, slice);
          for (size_t turn = own.begin; turn < own.end; ++turn) {
            const Range images = slice_of(batch, way.images_at_once(), turn);
            const View upstream = way.backward(room_of(thread), images, gradient,
                                               packed[thread].data(), wanted.input);
            for (size_t i = 0; !wanted.bias.empty() && i < images.size(); ++i)
              add_up_pixels(shape, upstream.of_sample(i), sum + wanted.weight.size());
          }
          if (!wanted.weight.empty()) way.unpack(room_of(thread), packed[thread].data(), sum);
        });
        if (slices > 1)
          kernels::add_up_rows({slices - 1, floats}, {&sums[floats], floats}, sums.data());
        std::copy_n(sums.data(), wanted.weight.size(), wanted.weight.begin());
        std::copy_n(&sums[wanted.weight.size()], wanted.bias.size(), wanted.bias.begin());
      });
}

}  // namespace

Axes conv2d_shape(const Conv& conv) { return output_axes(conv, geometry_of(conv, false)); }

Axes conv_transpose2d_shape(const Conv& conv) { return output_axes(conv, geometry_of(conv, true)); }

void conv2d(const Context& context, const Conv& conv, std::span<float> out) {
  run_forward(context, conv, false, out);
}

void conv_transpose2d(const Context& context, const Conv& conv, std::span<float> out) {
  run_forward(context, conv, true, out);
}

void conv2d_backward(const Context& context, const Conv& conv, std::span<const float> gradient,
                     const ConvGradients& gradients) {
  run_backward(context, conv, false, gradient, gradients);
}

void conv_transpose2d_backward(const Context& context, const Conv& conv,
                               std::span<const float> gradient, const ConvGradients& gradients) {
  run_backward(context, conv, true, gradient, gradients);
}

}  // namespace gradfold::ops
