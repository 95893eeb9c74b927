#include "ops/convolver.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"

namespace gradfold::ops {

Convolver::Convolver(const ConvGeometry& geometry, View large, View gathered, View small)
    : geometry_(geometry),
      large_(large),
      lanes_(kernels::float_lanes()),
      large_channels_(geometry.large.channels / geometry.groups),
      small_channels_(geometry.small.channels / geometry.groups) {
  if (std::max({canvas_floats(), geometry.small.height * gathered.line,
                geometry.small.height * small.line}) > UINT32_MAX)
    fail("a padded image holds more than 2^32 values");
  const auto [y, x] = geometry.window;
  // Where a filter's line lies in one piece, it is one run.
  const size_t merged = large.pixel == large_channels_ && x.dilation == 1 ? x.size : 1;
  run_length_ = merged * large_channels_;
  for (size_t i = 0; i < y.size; ++i) {
    for (size_t j = 0; j < x.size; j += merged) {
      runs_.push_back(i * y.dilation * large.line + j * x.dilation * large.pixel);
      for (size_t at = 0; at < run_length_; at += lanes_) vectors_.push_back(runs_.back() + at);
    }
  }
  list_pixels(gathered, small);
  list_places();
  stride_ =
      geometry.is_depthwise() ? runs_.size() : (ceil_div(vectors_.size() * lanes_, 16) | 1) * 16;
  spread_ = Buffer<float>(geometry.small.channels * stride_, 0);
  const size_t padded = geometry.groups * round_up(small_channels_, lanes_);
  strips_ = Buffer<float>(geometry.is_depthwise() ? 0 : padded * places_.size(), 0);
  bias_ = Buffer<float>(
      geometry.transposed ? geometry.large.width * geometry.large.channels : padded, 0);
}

void Convolver::list_pixels(View gathered, View small) {
  const Shape shape = geometry_.small;
  const size_t down = geometry_.window.y.stride * large_.line;
  const size_t across = geometry_.window.x.stride * large_.pixel;
  // A load that takes part of a recent store is slow, so such patches go by in columns.
  const bool by_columns = across % lanes_ != 0;
  for (size_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    starts_.push_back(pixel / shape.width * down + pixel % shape.width * across);
    gathered_.push_back(pixel / shape.width * gathered.line + pixel % shape.width * gathered.pixel);
    const size_t y = by_columns ? pixel % shape.height : pixel / shape.width;
    const size_t x = by_columns ? pixel / shape.height : pixel % shape.width;
    spread_starts_.push_back(y * down + x * across);
    spread_pixels_.push_back(y * small.line + x * small.pixel);
  }
}

void Convolver::list_places() {
  const size_t taps = geometry_.window.y.size * geometry_.window.x.size;
  for (size_t k = 0; k < taps * large_channels_; ++k) {
    places_.push_back(
        {static_cast<uint32_t>(k / run_length_ * round_up(run_length_, lanes_) + k % run_length_),
         static_cast<uint32_t>(k % large_channels_ * taps + k / large_channels_)});
  }
}

void Convolver::pack_depthwise(const float* weights, const float* bias) {
  const size_t channels = geometry_.groups;
  kernels::transpose({channels, runs_.size()}, {weights, geometry_.shared ? 0 : runs_.size()},
                     {spread_.data(), channels});
  if (bias != nullptr) std::copy_n(bias, channels, bias_.begin());
}

void Convolver::pack_groups(const float* weights, const float* bias) {
  const size_t depth = places_.size();
  const size_t padded = round_up(small_channels_, lanes_);
  for (size_t channel = 0; channel < geometry_.small.channels; ++channel) {
    const float* filter = weights + (geometry_.shared ? 0 : channel * depth);
    const size_t within = channel % small_channels_;
    const size_t first = within / (2 * lanes_) * (2 * lanes_);  // of its strip
    const size_t strip = std::min(2 * lanes_, padded - first);
    float* __restrict column =
        &strips_[(channel / small_channels_ * padded + first) * depth + within - first];
    float* __restrict row = &spread_[channel * stride_];
    for (size_t k = 0; k < depth; ++k)
      column[k * strip] = row[places_[k].packed] = filter[places_[k].weight];
    if (bias != nullptr && !geometry_.transposed)
      bias_[channel / small_channels_ * padded + within] = bias[channel];
  }
}

void Convolver::pack(const float* weights, const float* bias) {
  geometry_.is_depthwise() ? pack_depthwise(weights, bias) : pack_groups(weights, bias);
  has_bias_ = bias != nullptr;
  for (size_t at = 0; has_bias_ && geometry_.transposed && at < bias_.size();
       at += geometry_.large.channels)
    std::copy_n(bias, geometry_.large.channels, &bias_[at]);
}

void Convolver::unpack(const float* sums, float* gradient) const {
  const size_t channels = geometry_.small.channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    float* filter = gradient + (geometry_.shared ? 0 : channel * places_.size());
    if (geometry_.is_depthwise()) {
      for (size_t tap = 0; tap < runs_.size(); ++tap) filter[tap] += sums[tap * channels + channel];
      continue;
    }
    for (const Place place : places_)
      filter[place.weight] += sums[channel * stride_ + place.packed];
  }
}

ptrdiff_t Convolver::origin(size_t group) const {
  return static_cast<ptrdiff_t>(group * large_channels_) -
         geometry_.window.y.padding * static_cast<ptrdiff_t>(large_.line) -
         geometry_.window.x.padding * static_cast<ptrdiff_t>(large_.pixel);
}

void Convolver::gather(const float* large, float* small, bool add, bool relu,
                       bool whole_vectors) const {
  const bool biased = has_bias_ && !geometry_.transposed;
  if (geometry_.is_depthwise()) {
    return kernels::gather_depthwise({large + origin(0),
                                      patches(starts_),
                                      spread_.data(),
                                      biased ? bias_.data() : nullptr,
                                      {small, gathered_.data(), geometry_.groups},
                                      add,
                                      relu});
  }
  const size_t padded = round_up(small_channels_, lanes_);
  for (size_t group = 0; group < geometry_.groups; ++group) {
    kernels::gather({large + origin(group),
                     patches(starts_),
                     &strips_[group * padded * places_.size()],
                     biased ? &bias_[group * padded] : nullptr,
                     {small + group * small_channels_, gathered_.data(),
                      whole_vectors ? padded : small_channels_},
                     add,
                     relu});
  }
}

size_t Convolver::canvas_floats() const {
  const Halo halo = geometry_.halo();
  return (halo.top + geometry_.large.height + halo.bottom) * large_.line + kImageSlack;
}

View Convolver::start_canvas(float* canvas) const {
  std::fill_n(canvas, canvas_floats(), 0.0F);
  const Halo halo = geometry_.halo();
  const View image{canvas + halo.top * large_.line + halo.left * large_.pixel, 0, large_.line,
                   large_.pixel};
  if (has_bias_ && geometry_.transposed)
    kernels::combine({geometry_.large.height, bias_.size()}, {{image.data, image.line}},
                     {bias_.data(), 0});
  return image;
}

// The casts are safe, since scatter() writes only to `large`, and correlate() only to `filters`.
kernels::Spread Convolver::spread(size_t group, float* large, const float* small,
                                  float* filters) const {
  return {large + origin(group),
          patches(spread_starts_),
          filters + group * small_channels_ * stride_,
          stride_,
          {const_cast<float*>(small) + group * small_channels_, spread_pixels_.data(),
           geometry_.is_depthwise() ? geometry_.groups : small_channels_}};
}

void Convolver::scatter(const float* small, View canvas) const {
  auto* filters = const_cast<float*>(spread_.data());
  if (geometry_.is_depthwise())
    return kernels::scatter_depthwise(spread(0, canvas.data, small, filters));
  for (size_t group = 0; group < geometry_.groups; ++group)
    kernels::scatter(spread(group, canvas.data, small, filters));
}

void Convolver::correlate(const float* large, const float* small, float* sums) const {
  auto* image = const_cast<float*>(large);
  if (geometry_.is_depthwise()) return kernels::correlate_depthwise(spread(0, image, small, sums));
  for (size_t group = 0; group < geometry_.groups; ++group)
    kernels::correlate(spread(group, image, small, sums));
}

void Convolver::scatter_hits(size_t channel, std::span<const kernels::Hit> hits,
                             View canvas) const {
  kernels::scatter_hits(hits, patches(starts_), &spread_[channel * stride_],
                        canvas.data + origin(channel / small_channels_));
}

void Convolver::correlate_hits(size_t channel, std::span<const kernels::Hit> hits,
                               const float* large, float* sums) const {
  kernels::correlate_hits(hits, patches(starts_), sums + channel * stride_,
                          large + origin(channel / small_channels_));
}

}  // namespace gradfold::ops
