#include "kernels/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

// The part of window number `index` that lies on the image. kSide, if not 0, is its known size and
// stride, with no padding.
template <size_t kSide = 0>
HWY_INLINE Range reach(Sweep sweep, size_t index, size_t length) {
  if (kSide > 0) return {kSide * index, kSide * index + kSide};
  const size_t padding = sweep.padding;
  const size_t start = index * sweep.stride;
  return {std::max(start, padding) - padding, std::min(start + sweep.size - padding, length)};
}

template <size_t kSide>
void max_pool_as(const Pooling p, const View in, const View out, int32_t* where, bool relu) {
  for_each_vector<float>(0, p.out.channels, [&]<class D>(D d, size_t channel) HWY_ATTR {
    const hn::RebindToSigned<D> di;
    const auto floor = hn::Set(d, relu ? 0 : -INFINITY);
    int32_t* places = where + channel;
    for (size_t y = 0; y < p.out.height; ++y) {
      const Range lines = reach<kSide>(p.window.y, y, p.in.height);
      for (size_t x = 0; x < p.out.width; ++x, places += p.out.channels) {
        const Range columns = reach<kSide>(p.window.x, x, p.in.width);
        auto largest = floor;
        const auto first =
            hn::Set(di, static_cast<int32_t>(lines.begin * p.in.width + columns.begin));
        auto place = relu ? hn::Set(di, kNowhere) : first;
        for (size_t i = 0; i < (kSide > 0 ? kSide : lines.size()); ++i) {
          for (size_t j = 0; j < (kSide > 0 ? kSide : columns.size()); ++j) {
            const auto value =
                hn::LoadU(d, in.pixels_of(lines.begin + i)[columns.begin + j] + channel);
            const auto stays = hn::Le(value, largest);
            largest = hn::IfThenElse(stays, largest, value);
            place = hn::IfThenElse(
                hn::RebindMask(di, stays), place,
                hn::Add(first, hn::Set(di, static_cast<int32_t>(i * p.in.width + j))));
          }
        }
        hn::StoreU(largest, d, out.pixels_of(y)[x] + channel);
        hn::StoreU(place, di, places);
      }
    }
  });
}

void max_pool(const Pooling& p, View in, View out, int32_t* where, bool relu) {
  const auto halves = [](Sweep sweep) {
    return sweep.size == 2 && sweep.stride == 2 && sweep.padding == 0;
  };
  (halves(p.window.y) && halves(p.window.x) ? max_pool_as<2> : max_pool_as<0>)(p, in, out, where,
                                                                               relu);
}

// Calls visit(tag, a vector of the output, its place in a packed output, for_each), where
// for_each(f) calls f on each of its inputs and that pixel's number.
template <class Visit>
HWY_INLINE void for_each_window(const Pooling p, View in, View out, const Visit& visit) {
  for (size_t y = 0; y < p.out.height; ++y) {
    const Range lines = reach(p.window.y, y, p.in.height);
    for (size_t x = 0; x < p.out.width; ++x) {
      const Range columns = reach(p.window.x, x, p.in.width);
      const size_t first = (y * p.out.width + x) * p.out.channels;
      for_each_vector<float>(0, p.out.channels, [&](auto d, size_t channel) HWY_ATTR {
        visit(d, out.pixels_of(y)[x] + channel, first + channel, [&](const auto& take) HWY_ATTR {
          for (size_t i = lines.begin; i < lines.end; ++i) {
            for (size_t j = columns.begin; j < columns.end; ++j)
              take(in.pixels_of(i)[j] + channel, i * p.in.width + j);
          }
        });
      });
    }
  }
}

float fraction_of(const Pooling& p) {
  return 1 / static_cast<float>(p.window.y.size * p.window.x.size);
}

void average_pool(const Pooling& p, View in, View out) {
  for_each_window(p, in, out,
                  [fraction = fraction_of(p)](auto d, float* result, size_t, const auto& for_each)
                      HWY_ATTR {
                        auto sum = hn::Zero(d);
                        for_each([&](const float* value, size_t)
                                     HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, value)); });
                        hn::StoreU(hn::Mul(sum, hn::Set(d, fraction)), d, result);
                      });
}

void average_pool_backward(const Pooling& p, View in, View out) {
  for_each_window(p, in, out,
                  [fraction = fraction_of(p)](auto d, const float* gradient, size_t,
                                              const auto& for_each) HWY_ATTR {
                    const auto part = hn::Mul(hn::LoadU(d, gradient), hn::Set(d, fraction));
                    for_each([&](float* sum, size_t) HWY_ATTR {
                      hn::StoreU(hn::Add(hn::LoadU(d, sum), part), d, sum);
                    });
                  });
}

void max_pool_backward(const Pooling& p, View in, View out, const int32_t* where) {
  for_each_window(
      p, in, out,
      [&]<class D>(D d, const float* gradient, size_t at, const auto& for_each) HWY_ATTR {
        const hn::RebindToSigned<D> di;
        const auto winners = hn::LoadU(di, where + at);
        const auto whole = hn::LoadU(d, gradient);
        for_each([&](float* sum, size_t pixel) HWY_ATTR {
          const auto won =
              hn::RebindMask(d, hn::Eq(winners, hn::Set(di, static_cast<int32_t>(pixel))));
          hn::StoreU(hn::Add(hn::LoadU(d, sum), hn::IfThenElseZero(won, whole)), d, sum);
        });
      });
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(max_pool);
HWY_EXPORT(average_pool);
HWY_EXPORT(average_pool_backward);
HWY_EXPORT(max_pool_backward);

void max_pool(const Pooling& pooling, View in, View out, int32_t* where, bool relu) {
  HWY_DYNAMIC_DISPATCH(max_pool)(pooling, in, out, where, relu);
}

void average_pool(const Pooling& pooling, View in, View out) {
  HWY_DYNAMIC_DISPATCH(average_pool)(pooling, in, out);
}

void max_pool_backward(const Pooling& pooling, View in_gradient, View out_gradient,
                       const int32_t* where) {
  HWY_DYNAMIC_DISPATCH(max_pool_backward)(pooling, in_gradient, out_gradient, where);
}

void average_pool_backward(const Pooling& pooling, View in_gradient, View out_gradient) {
  HWY_DYNAMIC_DISPATCH(average_pool_backward)(pooling, in_gradient, out_gradient);
}

}  // namespace gradfold::kernels
#endif
