#include "kernels/normalising.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalising.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

void add_up_products(Shape shape, View a, View b, float* sums, float* products) {
  for (size_t y = 0; y < shape.height; ++y) {
    const ConstRows left = a.pixels_of(y);
    const ConstRows right = b.pixels_of(y);
    for_each_vector<float>(0, shape.channels, [=](auto d, size_t at) HWY_ATTR {
      auto sum = hn::Zero(d);
      auto product = hn::Zero(d);
      for (size_t x = 0; x < shape.width; ++x) {
        const auto value = hn::LoadU(d, left[x] + at);
        sum = hn::Add(sum, value);
        product = hn::MulAdd(value, hn::LoadU(d, right[x] + at), product);
      }
      hn::StoreU(hn::Add(hn::LoadU(d, sums + at), sum), d, sums + at);
      hn::StoreU(hn::Add(hn::LoadU(d, products + at), product), d, products + at);
    });
  }
}

template <Writing kWriting, bool kTwoTerms>
void add_scaled_as(Shape shape, View to, Scaled a, Scaled b, const float* offsets) {
  for (size_t y = 0; y < shape.height; ++y) {
    const Rows out = to.pixels_of(y);
    const ConstRows first = a.image.pixels_of(y);
    const ConstRows second = kTwoTerms ? b.image.pixels_of(y) : first;
    for_each_vector<float>(0, shape.channels, [=](auto d, size_t at) HWY_ATTR {
      const auto offset = hn::LoadU(d, offsets + at);
      const auto first_factor = hn::LoadU(d, a.factors + at);
      const auto second_factor = kTwoTerms ? hn::LoadU(d, b.factors + at) : first_factor;
      for (size_t x = 0; x < shape.width; ++x) {
        auto sum = hn::MulAdd(hn::LoadU(d, first[x] + at), first_factor, offset);
        if (kTwoTerms) sum = hn::MulAdd(hn::LoadU(d, second[x] + at), second_factor, sum);
        if (kWriting == Writing::kAdding) sum = hn::Add(hn::LoadU(d, out[x] + at), sum);
        hn::StoreU(kWriting == Writing::kRelu ? relu(d, sum) : sum, d, out[x] + at);
      }
    });
  }
}

template <Writing kWriting>
void add_scaled_to(Shape shape, View to, Scaled a, Scaled b, const float* offsets) {
  b.factors != nullptr ? add_scaled_as<kWriting, true>(shape, to, a, b, offsets)
                       : add_scaled_as<kWriting, false>(shape, to, a, b, offsets);
}

void add_scaled_channels(Shape shape, View to, Writing writing, Scaled a, Scaled b,
                         const float* offsets) {
  using enum Writing;
  if (writing == kPlain) return add_scaled_to<kPlain>(shape, to, a, b, offsets);
  writing == kRelu ? add_scaled_to<kRelu>(shape, to, a, b, offsets)
                   : add_scaled_to<kAdding>(shape, to, a, b, offsets);
}

// The mean of term(tag, column) along a row.
template <class Term>
HWY_INLINE float mean_of(size_t width, const Term& term) {
  const hn::ScalableTag<float> d;
  auto sums = hn::Zero(d);
  size_t at = 0;
  for (; at + kLanes<float> <= width; at += kLanes<float>) sums = hn::Add(sums, term(d, at));
  float total = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; at < width; ++at) total += hn::GetLane(term(hn::CappedTag<float, 1>(), at));
  return total / static_cast<float>(width);
}

void normalise_rows(const NormalRows& rows, Rows out, ConstRows in, const float* bias,
                    float epsilon) {
  const size_t width = rows.extent.width;
  for (size_t row = 0; row < rows.extent.rows; ++row) {
    const float mean =
        mean_of(width, [&](auto d, size_t at) HWY_ATTR { return hn::LoadU(d, in[row] + at); });
    const auto centred = [&](auto d, size_t at) HWY_ATTR {
      return hn::Sub(hn::LoadU(d, in[row] + at), hn::Set(d, mean));
    };
    const float variance = mean_of(
        width, [&](auto d, size_t at) HWY_ATTR { return hn::Mul(centred(d, at), centred(d, at)); });
    const float scale = *rows.scales[row] = 1 / std::sqrt(variance + epsilon);
    for_each_vector<float>(0, width, [&](auto d, size_t at) HWY_ATTR {
      const auto normal = hn::Mul(centred(d, at), hn::Set(d, scale));
      hn::StoreU(normal, d, rows.normal[row] + at);
      hn::StoreU(hn::MulAdd(normal, hn::LoadU(d, rows.weights + at), hn::LoadU(d, bias + at)), d,
                 out[row] + at);
    });
  }
}

void normalise_rows_backward(const NormalRows& rows, Destination to, ConstRows gradient) {
  const size_t width = rows.extent.width;
  for (size_t row = 0; row < rows.extent.rows; ++row) {
    const float* normal = rows.normal[row];
    const auto weighted = [&](auto d, size_t at) HWY_ATTR {
      return hn::Mul(hn::LoadU(d, gradient[row] + at), hn::LoadU(d, rows.weights + at));
    };
    // These two parts of the gradient are lost to the row's mean and to its variance.
    const float level = mean_of(width, weighted);
    const float slope = mean_of(width, [&](auto d, size_t at) HWY_ATTR {
      return hn::Mul(weighted(d, at), hn::LoadU(d, normal + at));
    });
    for_each_vector<float>(0, width, [&](auto d, size_t at) HWY_ATTR {
      const auto lost = hn::MulAdd(hn::LoadU(d, normal + at), hn::Set(d, slope), hn::Set(d, level));
      float* out = to.rows[row] + at;
      hn::StoreU(hn::MulAdd(hn::Sub(weighted(d, at), lost), hn::Set(d, *rows.scales[row]),
                            to.add ? hn::LoadU(d, out) : hn::Zero(d)),
                 d, out);
    });
  }
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(add_up_products);
HWY_EXPORT(add_scaled_channels);
HWY_EXPORT(normalise_rows);
HWY_EXPORT(normalise_rows_backward);

void add_up_products(Shape shape, View a, View b, float* sums, float* products) {
  HWY_DYNAMIC_DISPATCH(add_up_products)(shape, a, b, sums, products);
}

void add_scaled_channels(Shape shape, View to, Writing writing, Scaled a, Scaled b,
                         const float* offsets) {
  HWY_DYNAMIC_DISPATCH(add_scaled_channels)(shape, to, writing, a, b, offsets);
}

void normalise_rows(const NormalRows& rows, Rows out, ConstRows in, const float* bias,
                    float epsilon) {
  HWY_DYNAMIC_DISPATCH(normalise_rows)(rows, out, in, bias, epsilon);
}

void normalise_rows_backward(const NormalRows& rows, Destination in_gradient,
                             ConstRows out_gradient) {
  HWY_DYNAMIC_DISPATCH(normalise_rows_backward)(rows, in_gradient, out_gradient);
}

}  // namespace gradfold::kernels
#endif
