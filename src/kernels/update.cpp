#include "kernels/update.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/update.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

template <bool kMeans, bool kSquares, class T>
void update_as(const UpdateRule& rule, const UpdateArrays<T> arrays, std::span<const uint32_t> rows,
               const T* gradients) {
  const auto rate = static_cast<T>(rule.rate);
  const auto epsilon = static_cast<T>(rule.epsilon);
  const auto shrink = static_cast<T>(rule.shrink);
  const auto clip = static_cast<T>(rule.clip);
  const auto momentum = static_cast<T>(rule.beta1);
  const auto mean_rate = static_cast<T>(1 - rule.beta1);
  const auto square_rate = static_cast<T>(1 - rule.beta2);
  constexpr size_t kAhead = 8;
  for (size_t place = 0; place < rows.size(); ++place) {
    const size_t row = rows[place];
    const size_t ahead = rows[std::min(place + kAhead, rows.size() - 1)] * arrays.width;
    for_each_vector<T>(0, arrays.width, [=](auto d, size_t column) HWY_ATTR {
      const size_t at = row * arrays.width + column;
      if (column * sizeof(T) % 64 == 0) {
        __builtin_prefetch(arrays.weights + ahead + column, 0, 2);
        if (kMeans) __builtin_prefetch(arrays.means + ahead + column, 0, 2);
        if (kSquares) __builtin_prefetch(arrays.squares + ahead + column, 0, 2);
      }
      // Adam's state is a running average, and the others' a running sum.
      const auto advance = [&](T* state, auto value, T rate, T keep) HWY_ATTR {
        const auto old = hn::LoadU(d, state + at);
        const auto moved = kMeans && kSquares
                               ? hn::MulAdd(hn::Sub(value, old), hn::Set(d, rate), old)
                               : hn::MulAdd(old, hn::Set(d, keep), value);
        hn::StoreU(moved, d, state + at);
        return moved;
      };
      const auto gradient = hn::LoadU(d, gradients + column);
      auto move = kMeans ? advance(arrays.means, gradient, mean_rate, momentum) : gradient;
      if (kSquares) {
        const auto square = advance(arrays.squares, hn::Mul(gradient, gradient), square_rate, 1);
        move = hn::Div(move, hn::Add(hn::Sqrt(square), hn::Set(d, epsilon)));
      }
      const auto kept = hn::Mul(hn::LoadU(d, arrays.weights + at), hn::Set(d, shrink));
      const auto weight = hn::NegMulAdd(move, hn::Set(d, rate), kept);
      hn::StoreU(within(hn::Set(d, clip), weight), d, arrays.weights + at);
    });
    gradients += arrays.width;
  }
}

template <class T>
void update(const UpdateRule& rule, const UpdateArrays<T>& arrays, std::span<const uint32_t> rows,
            const T* gradients) {
  const auto run =
      rule.uses_squares()
          ? (rule.uses_means() ? update_as<true, true, T> : update_as<false, true, T>)
          : (rule.uses_means() ? update_as<true, false, T> : update_as<false, false, T>);
  run(rule, arrays, rows, gradients);
}

constexpr auto& update_floats = update<float>;
constexpr auto& update_doubles = update<double>;

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(update_floats);
HWY_EXPORT(update_doubles);

void update_rows(const UpdateRule& rule, const UpdateArrays<float>& arrays,
                 std::span<const uint32_t> rows, const float* gradients) {
  HWY_DYNAMIC_DISPATCH(update_floats)(rule, arrays, rows, gradients);
}

void update_rows(const UpdateRule& rule, const UpdateArrays<double>& arrays,
                 std::span<const uint32_t> rows, const double* gradients) {
  HWY_DYNAMIC_DISPATCH(update_doubles)(rule, arrays, rows, gradients);
}

}  // namespace gradfold::kernels
#endif
