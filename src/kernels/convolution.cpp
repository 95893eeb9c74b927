#include "kernels/convolution.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convolution.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

using Full = hn::ScalableTag<float>;
using Vector = hn::Vec<Full>;
constexpr size_t kWide = kLanes<float>;

size_t float_lanes() { return kWide; }

// Calls visit(the count as a constant), for the first of kCounts that `count` reaches. Returns it.
template <size_t... kCounts, class Visit>
HWY_INLINE size_t with_largest(size_t count, const Visit& visit) {
  size_t taken = 0;
  std::ignore = ((count >= kCounts && (visit(Count<kCounts>()), taken = kCounts, true)) || ...);
  return taken;
}

// Covers rows × vectors with tiles that fill the registers, as visit(rows, vectors, row, vector).
// The rows are divided evenly, since a thin tile waits on its own sums.
template <class Visit>
HWY_INLINE void cover(size_t rows, size_t vectors, const Visit& visit) {
  const size_t tiles = ceil_div(rows, 6);
  for (size_t vector = 0; vector + 2 <= vectors; vector += 2) {
    for (size_t tile = 0, row = 0; tile < tiles; ++tile) {
      const size_t even =
          rows - row >= 5 * (tiles - tile) + 1 ? 6 : ceil_div(rows - row, tiles - tile);
      row += with_largest<6, 5, 4, 3, 2, 1>(
          even, [&](auto count) HWY_ATTR { visit(count, Count<2>(), row, vector); });
    }
  }
  for (size_t row = 0; vectors % 2 == 1 && row < rows;)
    row += with_largest<8, 4, 1>(
        rows - row, [&](auto count) HWY_ATTR { visit(count, Count<1>(), row, vectors - 1); });
}

// For the last channels of a pixel, which do not fill a vector.
HWY_NOINLINE void store_part(const Gather& job, Vector sum, size_t count, float* out) {
  std::array<float, kWide> lanes;
  hn::StoreU(sum, Full(), lanes.data());
  for (size_t i = 0; i < count; ++i) out[i] = job.add ? out[i] + lanes[i] : lanes[i];
}

// kSide, if not 0, is both the number of runs and their length: a square filter on one channel.
template <size_t kRows, size_t kVectors, size_t kSide>
HWY_NOINLINE void gather_tile(const Gather& job, size_t pixel, size_t vector) {
  const Full d;
  const Patches& patches = job.patches;
  std::array<const float*, kRows> starts;
  unrolled<kRows>([&](size_t r) HWY_ATTR { starts[r] = job.large + patches.starts[pixel + r]; });
  Tile<kRows, kVectors, Full> tile;
  tile.set([&](size_t, size_t v) HWY_ATTR {
    return job.bias != nullptr ? hn::LoadU(d, job.bias + (vector + v) * kWide) : hn::Zero(d);
  });
  const float* filters = job.filters + vector * kWide * patches.runs.size() * patches.run_length;
  const auto add_term = [&](size_t at) HWY_ATTR {
    tile.add_products([&](size_t r) { return starts[r][at]; },
                      [&](size_t v) { return filters + v * kWide; });
    filters += kVectors * kWide;
  };
  if constexpr (kSide > 0) {
    unrolled<kSide>([&](size_t run) HWY_ATTR {
      unrolled<kSide>([&, first = size_t{patches.runs[run]}](size_t i)
                          HWY_ATTR { add_term(first + i); });
    });
  } else {
    for (const size_t run : patches.runs) {
#pragma GCC unroll 2
      for (size_t at = run, end = run + patches.run_length; at < end; ++at) add_term(at);
    }
  }
  if (job.relu) tile.set([&](size_t r, size_t v) HWY_ATTR { return relu(d, tile.at(r, v)); });
  float* small = job.small.data + vector * kWide;
  const uint32_t* offsets = job.small.offsets + pixel;
  const size_t channels = job.small.channels - vector * kWide;
  if (channels >= kVectors * kWide && !job.add)
    return tile.each([&](size_t r, size_t v, Vector sum)
                         HWY_ATTR { hn::StoreU(sum, d, small + offsets[r] + v * kWide); });
  std::array<Vector, kRows * kVectors> sums;
  tile.each([&](size_t r, size_t v, Vector sum) HWY_ATTR { sums[r * kVectors + v] = sum; });
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t first = i % kVectors * kWide;
    store_part(job, sums[i], std::min(channels - first, kWide),
               small + offsets[i / kVectors] + first);
  }
}

template <size_t kSide>
void gather_as(const Gather& job) {
  cover(job.patches.starts.size(), ceil_div(job.small.channels, kWide),
        [&](auto rows, auto vectors, size_t pixel, size_t vector) HWY_ATTR {
          constexpr bool kUsual = rows == 6 || rows == 8;
          gather_tile<rows, vectors, kUsual ? kSide : 0>(job, pixel, vector);
        });
}

void gather(const Gather& job) {
  const size_t side = job.patches.runs.size();
  if (side != job.patches.run_length || side < 3 || side > 5) return gather_as<0>(job);
  with_largest<5, 4, 3>(side, [&](auto known) HWY_ATTR { gather_as<known>(job); });
}

template <size_t kRows, size_t kVectors>
HWY_NOINLINE void scatter_tile(const Spread& job, size_t pixel, size_t vector) {
  const Full d;
  std::array<const float*, kRows> small;
  unrolled<kRows>([&](size_t r)
                      HWY_ATTR { small[r] = job.small.data + job.small.offsets[pixel + r]; });
  Tile<kRows, kVectors, Full> tile;
  tile.set([&](size_t, size_t) HWY_ATTR { return hn::Zero(d); });
  const float* filter = job.filters + vector * kWide;
#pragma GCC unroll 2
  for (size_t channel = 0, stride = job.stride; channel < job.small.channels;
       ++channel, filter += stride)
    tile.add_products([&](size_t r) { return small[r][channel]; },
                      [&](size_t v) { return filter + v * kWide; });
  std::array<float*, kVectors> large;
  unrolled<kVectors>([&](size_t v)
                         HWY_ATTR { large[v] = job.large + job.patches.vectors[vector + v]; });
  tile.each([&, starts = &job.patches.starts[pixel]](size_t r, size_t v, Vector sum) HWY_ATTR {
    float* place = large[v] + starts[r];
    hn::StoreU(hn::Add(hn::LoadU(d, place), sum), d, place);
  });
}

void scatter(const Spread& job) {
  cover(job.patches.starts.size(), job.patches.vectors.size(),
        [&](auto rows, auto vectors, size_t pixel, size_t vector)
            HWY_ATTR { scatter_tile<rows, vectors>(job, pixel, vector); });
}

template <size_t kRows, size_t kVectors>
HWY_NOINLINE void correlate_tile(const Spread& job, Range pixels, size_t channel, size_t vector) {
  const Full d;
  float* filters = job.filters + channel * job.stride + vector * kWide;
  const size_t stride = job.stride;
  std::array<const float*, kVectors> large;
  unrolled<kVectors>([&](size_t v)
                         HWY_ATTR { large[v] = job.large + job.patches.vectors[vector + v]; });
  Tile<kRows, kVectors, Full> tile;
  tile.set([&](size_t r, size_t v)
               HWY_ATTR { return hn::LoadU(d, filters + r * stride + v * kWide); });
  for (size_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const float* small = job.small.data + job.small.offsets[pixel] + channel;
    const size_t start = job.patches.starts[pixel];
    tile.add_products([&](size_t r) { return small[r]; },
                      [&](size_t v) { return large[v] + start; });
  }
  tile.each([&](size_t r, size_t v, Vector sum)
                HWY_ATTR { hn::StoreU(sum, d, filters + r * stride + v * kWide); });
}

void correlate(const Spread& job) {
  constexpr size_t kPixels = 128;  // stay in L1 while every tile reads them
  const size_t count = job.patches.starts.size();
  const size_t parts = ceil_div(count, kPixels);
  for (size_t part = 0; part < parts; ++part) {
    cover(job.small.channels, job.patches.vectors.size(),
          [&, pixels = part_of(count, parts, part)](auto rows, auto vectors, size_t channel,
                                                    size_t vector)
              HWY_ATTR { correlate_tile<rows, vectors>(job, pixels, channel, vector); });
  }
}

void gather_depthwise(const Gather& given) {
  const Gather job = given;
  const size_t channels = job.small.channels;
  for (size_t pixel = 0; pixel < job.patches.starts.size(); ++pixel) {
    const float* large = job.large + job.patches.starts[pixel];
    float* small = job.small.data + job.small.offsets[pixel];
    for_each_vector<float>(0, channels, [&](auto d, size_t at) HWY_ATTR {
      auto sum = job.add               ? hn::LoadU(d, small + at)
                 : job.bias != nullptr ? hn::LoadU(d, job.bias + at)
                                       : hn::Zero(d);
      const float* filter = job.filters + at;
      for (const size_t tap : job.patches.runs)
        sum = hn::MulAdd(hn::LoadU(d, large + tap + at),
                         hn::LoadU(d, std::exchange(filter, filter + channels)), sum);
      hn::StoreU(job.relu ? relu(d, sum) : sum, d, small + at);
    });
  }
}

template <bool kScatter>
void spread_depthwise(const Spread job) {
  const size_t channels = job.small.channels;
  for (size_t pixel = 0; pixel < job.patches.starts.size(); ++pixel) {
    float* large = job.large + job.patches.starts[pixel];
    for_each_vector<float>(0, channels, [&](auto d, size_t at) HWY_ATTR {
      const auto small = hn::LoadU(d, job.small.data + job.small.offsets[pixel] + at);
      float* filter = job.filters + at;
      for (const size_t tap : job.patches.runs) {
        float* sum = kScatter ? large + tap + at : filter;
        hn::StoreU(hn::MulAdd(small, hn::LoadU(d, kScatter ? filter : large + tap + at),
                              hn::LoadU(d, sum)),
                   d, sum);
        filter += channels;
      }
    });
  }
}

void scatter_depthwise(const Spread& job) { spread_depthwise<true>(job); }
void correlate_depthwise(const Spread& job) { spread_depthwise<false>(job); }

// Holds a part of one filter in registers while the hits go by: kRuns runs of one vector, or
// kVectors of one run.
template <bool kScatter, size_t kRuns, size_t kVectors>
HWY_NOINLINE void hit_tile(std::span<const Hit> hits, const uint32_t* offsets, float* filter,
                           float* large) {
  const Full d;
  std::array<float*, kRuns> runs;
  unrolled<kRuns>([&](size_t r) HWY_ATTR { runs[r] = large + offsets[r]; });
  std::array<Vector, kRuns * kVectors> held;
  unrolled<kRuns * kVectors>([&](size_t i)
                                 HWY_ATTR { held[i] = hn::LoadU(d, filter + i * kWide); });
  for (const Hit hit : hits) {
    const Vector gradient = hn::Set(d, hit.gradient);
    unrolled<kRuns * kVectors>([&](size_t i) HWY_ATTR {
      float* place = runs[i / kVectors] + hit.start + i % kVectors * kWide;
      if (kScatter) {
        hn::StoreU(hn::MulAdd(gradient, held[i], hn::LoadU(d, place)), d, place);
      } else {
        held[i] = hn::MulAdd(gradient, hn::LoadU(d, place), held[i]);
      }
    });
  }
  if (!kScatter)
    unrolled<kRuns * kVectors>([&](size_t i)
                                   HWY_ATTR { hn::StoreU(held[i], d, filter + i * kWide); });
}

template <bool kScatter>
void take_hits(std::span<const Hit> hits, const Patches& patches, float* filter, float* large) {
  const size_t per_run = ceil_div(patches.run_length, kWide);
  for (size_t at = 0; at < patches.vectors.size();) {
    const auto run = [&]<size_t kRuns, size_t kVectors>(Count<kRuns>, Count<kVectors>) HWY_ATTR {
      hit_tile<kScatter, kRuns, kVectors>(hits, &patches.vectors[at], filter + at * kWide, large);
    };
    at += per_run == 1
              ? with_largest<5, 4, 3, 1>(patches.vectors.size() - at,
                                         [&](auto runs) HWY_ATTR { run(runs, Count<1>()); })
              : with_largest<12, 8, 6, 4, 2, 1>(per_run - at % per_run, [&](auto vectors) HWY_ATTR {
                  run(Count<1>(), vectors);
                });
  }
}

void scatter_hits(std::span<const Hit> hits, const Patches& patches, const float* filter,
                  float* large) {
  take_hits<true>(hits, patches, const_cast<float*>(filter), large);
}

void correlate_hits(std::span<const Hit> hits, const Patches& patches, float* filter,
                    const float* large) {
  take_hits<false>(hits, patches, filter, const_cast<float*>(large));
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(float_lanes);
HWY_EXPORT(gather);
HWY_EXPORT(scatter);
HWY_EXPORT(correlate);
HWY_EXPORT(gather_depthwise);
HWY_EXPORT(scatter_depthwise);
HWY_EXPORT(correlate_depthwise);
HWY_EXPORT(scatter_hits);
HWY_EXPORT(correlate_hits);

size_t float_lanes() { return HWY_DYNAMIC_DISPATCH(float_lanes)(); }
void gather(const Gather& job) { HWY_DYNAMIC_DISPATCH(gather)(job); }
void scatter(const Spread& job) { HWY_DYNAMIC_DISPATCH(scatter)(job); }
void correlate(const Spread& job) { HWY_DYNAMIC_DISPATCH(correlate)(job); }
void gather_depthwise(const Gather& job) { HWY_DYNAMIC_DISPATCH(gather_depthwise)(job); }
void scatter_depthwise(const Spread& job) { HWY_DYNAMIC_DISPATCH(scatter_depthwise)(job); }
void correlate_depthwise(const Spread& job) { HWY_DYNAMIC_DISPATCH(correlate_depthwise)(job); }

void scatter_hits(std::span<const Hit> hits, const Patches& patches, const float* filter,
                  float* large) {
  HWY_DYNAMIC_DISPATCH(scatter_hits)(hits, patches, filter, large);
}

void correlate_hits(std::span<const Hit> hits, const Patches& patches, float* filter,
                    const float* large) {
  HWY_DYNAMIC_DISPATCH(correlate_hits)(hits, patches, filter, large);
}

}  // namespace gradfold::kernels
#endif
