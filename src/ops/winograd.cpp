#include "ops/winograd.h"

#include <algorithm>

#include "kernels/convolution.h"

namespace gradfold::ops {
namespace {

using kernels::kTilePlanes;
using kernels::kTileStride;
using kernels::TileForm;

constexpr size_t kTaps = 9;
constexpr size_t kBlockTiles = 48;  // are transformed together, and are the rows of each product

// An odd number of cache lines keeps the planes from competing for one set.
size_t plane_floats(size_t rows, size_t channels) {
  return (ceil_div(rows * channels, 16) | 1) * 16;
}

template <class Visit>
void for_each_block(size_t tiles, const Visit& visit) {
  const size_t blocks = ceil_div(tiles, kBlockTiles);
  for (size_t block = 0; block < blocks; ++block) visit(part_of(tiles, blocks, block));
}

}  // namespace

struct Winograd::Workspace {
  kernels::Rows in;  // planes of (tiles, channels)
  kernels::Rows out;
  float* edge;
};

bool Winograd::suits(const ConvGeometry& geometry) {
  const auto is_plain = [](Sweep sweep) {
    return sweep.size == 3 && sweep.stride == 1 && sweep.dilation == 1;
  };
  const auto is_wide = [](size_t channels) {
    return channels >= 16 && channels % kernels::float_lanes() == 0;
  };
  const Shape out = geometry.small;
  const size_t tiles = ceil_div(out.height, kTileStride) * ceil_div(out.width, kTileStride);
  return is_plain(geometry.window.y) && is_plain(geometry.window.x) && geometry.groups == 1 &&
         !geometry.shared && !geometry.transposed && is_wide(geometry.large.channels) &&
         is_wide(out.channels) && 2 * tiles * kTilePlanes <= out.pixels() * kTaps;
}

Winograd::Winograd(const ConvGeometry& geometry)
    : in_{TileForm::kInput,
          geometry.large,
          ceil_div(geometry.small.height, kTileStride),
          ceil_div(geometry.small.width, kTileStride),
          geometry.window.y.padding,
          geometry.window.x.padding},
      out_{TileForm::kOutput, geometry.small, in_.down, in_.across},
      filter_plane_(plane_floats(inputs(), outputs())),
      filters_(kTilePlanes * filter_plane_),
      taps_((inputs() * kTaps + 1) * outputs()),
      bias_(outputs(), 0) {}

size_t Winograd::images_at_once() const {
  return std::max<size_t>(kBlockTiles / tiles_in_image(), 1);
}

size_t Winograd::scratch_floats() const {
  const size_t planes = plane_floats(kBlockTiles, inputs()) + plane_floats(kBlockTiles, outputs());
  return std::max(kTilePlanes * planes + std::max(inputs(), outputs()), taps_.size());
}

Winograd::Workspace Winograd::workspace(float* scratch) const {
  const kernels::Rows in{scratch, plane_floats(kBlockTiles, inputs())};
  const kernels::Rows out{in[kTilePlanes], plane_floats(kBlockTiles, outputs())};
  return {in, out, out[kTilePlanes]};
}

// The filters of one input channel are an image of 3 × 3 pixels, and so one tile.
kernels::TiledImages Winograd::filter_tiles(float* taps, float* planes) const {
  const Shape shape{3, 3, outputs()};
  return {{TileForm::kFilter, shape},
          View::packed(taps, shape),
          {0, inputs()},
          {planes, filter_plane_},
          taps + inputs() * shape.size()};
}

void Winograd::pack(const float* weights, const float* bias, bool for_backward) {
  const size_t depth = inputs() * kTaps;
  kernels::transpose({outputs(), depth}, {weights, depth}, {taps_.data(), outputs()});
  kernels::to_tiles(filter_tiles(taps_.data(), filters_.data()));
  bias != nullptr ? std::copy_n(bias, outputs(), bias_.begin())
                  : std::fill_n(bias_.begin(), outputs(), 0.0F);
  if (!for_backward) return;
  turned_.reset(filters_.size());
  for (size_t at = 0; at < filters_.size(); at += filter_plane_)
    kernels::transpose({inputs(), outputs()}, {&filters_[at], outputs()}, {&turned_[at], inputs()});
}

void Winograd::forward(size_t images, View in, View out, bool relu, float* scratch) const {
  const Workspace room = workspace(scratch);
  for_each_block(images * tiles_in_image(), [&](Range tiles) {
    kernels::to_tiles({in_, in, tiles, room.in, room.edge});
    for (size_t plane = 0; plane < kTilePlanes; ++plane) {
      kernels::multiply({tiles.size(),
                         outputs(),
                         inputs(),
                         {room.in[plane], inputs()},
                         {&filters_[plane * filter_plane_], outputs()},
                         {},
                         {room.out[plane], outputs()}});
    }
    kernels::from_tiles({out_, out, tiles, room.out, room.edge}, {bias_.data(), relu});
  });
}

void Winograd::backward(size_t images, View in, View out_gradient, Gradients to,
                        float* scratch) const {
  const Workspace room = workspace(scratch);
  for_each_block(images * tiles_in_image(), [&](Range tiles) {
    kernels::to_tiles({out_, out_gradient, tiles, room.out, room.edge});
    if (to.sums != nullptr) kernels::to_tiles({in_, in, tiles, room.in, room.edge});
    for (size_t plane = 0; plane < kTilePlanes; ++plane) {
      const kernels::Rows narrow{room.in[plane], inputs()};
      const kernels::Rows gradient{room.out[plane], outputs()};
      if (to.sums != nullptr) {
        const kernels::Rows sums{to.sums + plane * filter_plane_, outputs()};
        const bool is_first = to.are_sums_new && tiles.begin == 0;
        kernels::multiply_transposed_a({inputs(), outputs(), tiles.size(), narrow, gradient,
                                        is_first ? kernels::Rows{} : sums, sums});
      }
      if (to.in.data == nullptr) continue;
      const kernels::ConstRows filters{&turned_[plane * filter_plane_], inputs()};
      kernels::multiply({tiles.size(), inputs(), outputs(), gradient, filters, {}, narrow});
    }
    if (to.in.data != nullptr) kernels::from_tiles({in_, to.in, tiles, room.in, room.edge});
  });
}

void Winograd::unpack(float* sums, float* gradient, float* scratch) const {
  const size_t depth = inputs() * kTaps;
  kernels::from_tiles(filter_tiles(scratch, sums));
  kernels::transpose({depth, outputs()}, {scratch, outputs()}, {sums, depth});
  kernels::add_up_rows({1, depth * outputs()}, {sums, 0}, gradient);
}

}  // namespace gradfold::ops
