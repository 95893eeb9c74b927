#include "kernels/winograd_tiles.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

using Full = hn::ScalableTag<float>;
using Vector = hn::Vec<Full>;
template <size_t kCount>
using Line = std::array<Vector, kCount>;

// The polynomials are taken at 0, ±a, ±b and infinity. These a and b lose less to rounding than the
// usual 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;

HWY_INLINE Vector times(float factor, Vector x) { return hn::Mul(hn::Set(Full(), factor), x); }
HWY_INLINE Vector plus(Vector sum, float factor, Vector x) {
  return hn::MulAdd(hn::Set(Full(), factor), x, sum);
}

// Each form has the transform of one line, and its adjoint.
struct InputForm {
  static constexpr size_t kSide = 6;

  static HWY_INLINE Line<6> to(const Line<6>& x) {
    const Vector even_a = plus(x[4], -kBB, x[2]);
    const Vector odd_a = plus(x[3], -kBB, x[1]);
    const Vector even_b = plus(x[4], -kAA, x[2]);
    const Vector odd_b = plus(x[3], -kAA, x[1]);
    return {plus(even_a, -kAA, plus(x[2], -kBB, x[0])),
            plus(even_a, kA, odd_a),
            plus(even_a, -kA, odd_a),
            plus(even_b, kB, odd_b),
            plus(even_b, -kB, odd_b),
            plus(plus(x[5], -kBB, x[3]), -kAA, odd_a)};
  }

  static HWY_INLINE Line<6> from(const Line<6>& t) {
    const Vector even_a = hn::Add(hn::Add(t[1], t[2]), t[0]);
    const Vector odd_a = plus(times(-kAA, t[5]), kA, hn::Sub(t[1], t[2]));
    const Vector even_b = hn::Add(t[3], t[4]);
    const Vector odd_b = times(kB, hn::Sub(t[3], t[4]));
    return {times(kAA * kBB, t[0]),
            plus(times(-kBB, odd_a), -kAA, odd_b),
            plus(times(-kBB, even_a), -kAA, hn::Add(even_b, t[0])),
            plus(hn::Add(odd_a, odd_b), -kBB, t[5]),
            hn::Add(even_a, even_b),
            t[5]};
  }
};

struct OutputForm {
  static constexpr size_t kSide = 4;

  static HWY_INLINE Line<6> to(const Line<4>& y) {
    const Vector even_a = plus(y[0], kAA, y[2]);
    const Vector odd_a = plus(y[1], kAA, y[3]);
    const Vector even_b = plus(y[0], kBB, y[2]);
    const Vector odd_b = plus(y[1], kBB, y[3]);
    return {y[0],
            plus(even_a, kA, odd_a),
            plus(even_a, -kA, odd_a),
            plus(even_b, kB, odd_b),
            plus(even_b, -kB, odd_b),
            y[3]};
  }

  static HWY_INLINE Line<4> from(const Line<6>& t) {
    const Vector even_a = hn::Add(t[1], t[2]);
    const Vector odd_a = hn::Sub(t[1], t[2]);
    const Vector even_b = hn::Add(t[3], t[4]);
    const Vector odd_b = hn::Sub(t[3], t[4]);
    return {hn::Add(hn::Add(t[0], even_a), even_b), plus(times(kA, odd_a), kB, odd_b),
            plus(times(kAA, even_a), kBB, even_b),
            plus(plus(t[5], kA * kAA, odd_a), kB * kBB, odd_b)};
  }
};

struct FilterForm {
  static constexpr size_t kSide = 3;
  // One over the product of a point's differences from the others.
  static constexpr float kAtZero = 1 / (kAA * kBB);
  static constexpr float kAtA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr float kAtB = 1 / (2 * kBB * (kBB - kAA));

  static HWY_INLINE Line<6> to(const Line<3>& w) {
    const Vector even_a = plus(w[0], kAA, w[2]);
    const Vector even_b = plus(w[0], kBB, w[2]);
    return {times(kAtZero, w[0]),
            times(kAtA, plus(even_a, kA, w[1])),
            times(kAtA, plus(even_a, -kA, w[1])),
            times(kAtB, plus(even_b, kB, w[1])),
            times(kAtB, plus(even_b, -kB, w[1])),
            w[2]};
  }

  static HWY_INLINE Line<3> from(const Line<6>& t) {
    const Vector even_a = times(kAtA, hn::Add(t[1], t[2]));
    const Vector even_b = times(kAtB, hn::Add(t[3], t[4]));
    return {plus(hn::Add(even_a, even_b), kAtZero, t[0]),
            plus(times(kA * kAtA, hn::Sub(t[1], t[2])), kB * kAtB, hn::Sub(t[3], t[4])),
            plus(plus(t[5], kAA, even_a), kBB, even_b)};
  }
};

template <size_t kSide>
HWY_INLINE std::array<float*, kSide * kSide> pixels_of_tile(const TiledImages& job, size_t tile) {
  const TileGrid& grid = job.grid;
  const View image = job.images.of_sample(tile / (grid.down * grid.across));
  // Before the image these wrap around, and so fail the same test as those past it.
  const size_t top = tile / grid.across % grid.down * kTileStride - grid.top;
  const size_t left = tile % grid.across * kTileStride - grid.left;
  std::array<float*, kSide * kSide> pixels;
  pixels.fill(job.edge);
  for (size_t y = 0; y < kSide; ++y) {
    if (top + y >= grid.shape.height) continue;
    unrolled<kSide>([&, line = image.pixels_of(top + y)](size_t x) HWY_ATTR {
      if (left + x < grid.shape.width) pixels[y * kSide + x] = line[left + x];
    });
  }
  return pixels;
}

// Transforms the columns of a square and then its rows. Both ends are given as (y, x).
template <size_t kFrom, size_t kTo, Line<kTo> (*kTransform)(const Line<kFrom>&), class Load,
          class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  std::array<Line<kFrom>, kTo> halfway;
  for (size_t x = 0; x < kFrom; ++x) {
    Line<kFrom> column;
    unrolled<kFrom>([&](size_t y) HWY_ATTR { column[y] = load(y, x); });
    const Line<kTo> result = kTransform(column);
    unrolled<kTo>([&](size_t y) HWY_ATTR { halfway[y][x] = result[y]; });
  }
  for (size_t y = 0; y < kTo; ++y) {
    const Line<kTo> result = kTransform(halfway[y]);
    unrolled<kTo>([&](size_t x) HWY_ATTR { store(y, x, result[x]); });
  }
}

template <class Form>
void to_tiles_as(const TiledImages job) {
  constexpr size_t kSide = Form::kSide;
  const size_t channels = job.grid.shape.channels;
  std::fill_n(job.edge, channels, 0.0F);
  for (size_t tile = 0; tile < job.tiles.size(); ++tile) {
    const auto pixels = pixels_of_tile<kSide>(job, job.tiles.begin + tile);
    for (size_t at = 0; at < channels; at += kLanes<float>) {
      const Rows planes = job.planes.from(0, tile * channels + at);
      transform_square<kSide, 6, Form::to>(
          [&](size_t y, size_t x)
              HWY_ATTR { return hn::LoadU(Full(), pixels[y * kSide + x] + at); },
          [&](size_t y, size_t x, Vector value)
              HWY_ATTR { hn::StoreU(value, Full(), planes[y * 6 + x]); });
    }
  }
}

template <class Form, bool kRelu = false>
void from_tiles_as(const TiledImages job, const float* bias) {
  constexpr size_t kSide = Form::kSide;
  const Full d;
  const size_t channels = job.grid.shape.channels;
  for (size_t tile = 0; tile < job.tiles.size(); ++tile) {
    const auto pixels = pixels_of_tile<kSide>(job, job.tiles.begin + tile);
    for (size_t at = 0; at < channels; at += kLanes<float>) {
      const Rows planes = job.planes.from(0, tile * channels + at);
      const Vector start = bias != nullptr ? hn::LoadU(d, bias + at) : hn::Zero(d);
      transform_square<6, kSide, Form::from>(
          [&](size_t y, size_t x) HWY_ATTR { return hn::LoadU(d, planes[y * 6 + x]); },
          [&](size_t y, size_t x, Vector value) HWY_ATTR {
            float* place = pixels[y * kSide + x] + at;
            const Vector sum = hn::Add(value, kSide == 6 ? hn::LoadU(d, place) : start);
            hn::StoreU(kRelu ? relu(d, sum) : sum, d, place);
          });
    }
  }
}

void to_tiles(const TiledImages& job) {
  if (job.grid.form == TileForm::kInput) return to_tiles_as<InputForm>(job);
  job.grid.form == TileForm::kOutput ? to_tiles_as<OutputForm>(job) : to_tiles_as<FilterForm>(job);
}

void from_tiles(const TiledImages& job, PixelEnding ending) {
  if (job.grid.form == TileForm::kInput) return from_tiles_as<InputForm>(job, nullptr);
  if (job.grid.form == TileForm::kFilter) return from_tiles_as<FilterForm>(job, nullptr);
  ending.relu ? from_tiles_as<OutputForm, true>(job, ending.bias)
              : from_tiles_as<OutputForm>(job, ending.bias);
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(to_tiles);
HWY_EXPORT(from_tiles);

void to_tiles(const TiledImages& job) { HWY_DYNAMIC_DISPATCH(to_tiles)(job); }

void from_tiles(const TiledImages& job, PixelEnding ending) {
  HWY_DYNAMIC_DISPATCH(from_tiles)(job, ending);
}

}  // namespace gradfold::kernels
#endif
