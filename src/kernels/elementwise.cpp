#include "kernels/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

// Stores compute(tag, a's vector, b's vector) at every place.
template <bool kAdd, class Compute>
HWY_NOINLINE void map_as(Extent extent, Rows to, ConstRows a, ConstRows b, const Compute compute) {
  for (size_t row = 0; row < extent.rows; ++row) {
    for_each_vector<float>(
        0, extent.width, [=, out = to[row], x = a[row], y = b[row]](auto d, size_t at) HWY_ATTR {
          const auto value = compute(d, hn::LoadU(d, x + at), hn::LoadU(d, y + at));
          hn::StoreU(kAdd ? hn::Add(hn::LoadU(d, out + at), value) : value, d, out + at);
        });
  }
}

template <class Compute>
void map(Extent extent, Destination to, ConstRows a, ConstRows b, const Compute& compute) {
  to.add ? map_as<true>(extent, to.rows, a, b, compute)
         : map_as<false>(extent, to.rows, a, b, compute);
}

void combine(Extent extent, Destination to, ConstRows a, float scale, ConstRows b) {
  if (b.data == nullptr) {
    return map(extent, to, a, a,
               [=](auto d, auto x, auto) HWY_ATTR { return hn::Mul(x, hn::Set(d, scale)); });
  }
  map(extent, to, a, b,
      [=](auto d, auto x, auto y) HWY_ATTR { return hn::Mul(hn::Mul(x, y), hn::Set(d, scale)); });
}

template <size_t kVectors, class D>
HWY_INLINE void add_up_tile(D d, size_t count, ConstRows rows, float* sum) {
  constexpr size_t kStep = hn::MaxLanes(D());
  std::array<hn::Vec<D>, kVectors> sums;
  unrolled<kVectors>([&](size_t i) HWY_ATTR { sums[i] = hn::LoadU(d, sum + i * kStep); });
  for (size_t row = 0; row < count; ++row)
    unrolled<kVectors>([&](size_t i) HWY_ATTR {
      sums[i] = hn::Add(sums[i], hn::LoadU(d, rows[row] + i * kStep));
    });
  unrolled<kVectors>([&](size_t i) HWY_ATTR { hn::StoreU(sums[i], d, sum + i * kStep); });
}

void add_up_rows(Extent extent, ConstRows rows, float* sum) {
  constexpr size_t kVectors = 8;
  size_t column = 0;
  for (; column + kVectors * kLanes<float> <= extent.width; column += kVectors * kLanes<float>)
    add_up_tile<kVectors>(hn::ScalableTag<float>(), extent.rows, rows.from(0, column),
                          sum + column);
  for_each_vector<float>(column, extent.width, [&](auto d, size_t at) HWY_ATTR {
    add_up_tile<1>(d, extent.rows, rows.from(0, at), sum + at);
  });
}

void transpose(Extent extent, ConstRows from, Rows to) {
  Extent done;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> d;
  done = {extent.rows / 4 * 4, extent.width / 4 * 4};
  for (size_t row = 0; row < done.rows; row += 4) {
    for (size_t column = 0; column < done.width; column += 4) {
      std::array<hn::Vec<decltype(d)>, 4> v;
      unrolled<4>([&](size_t i) HWY_ATTR { v[i] = hn::LoadU(d, from[row + i] + column); });
      unrolled<2>([&](size_t) HWY_ATTR {
        v = {hn::InterleaveLower(d, v[0], v[2]), hn::InterleaveUpper(d, v[0], v[2]),
             hn::InterleaveLower(d, v[1], v[3]), hn::InterleaveUpper(d, v[1], v[3])};
      });
      unrolled<4>([&](size_t i) HWY_ATTR { hn::StoreU(v[i], d, to[column + i] + row); });
    }
  }
#endif
  for (size_t row = 0; row < extent.rows; ++row) {
    for (size_t column = row < done.rows ? done.width : 0; column < extent.width; ++column)
      to[column][row] = from[row][column];
  }
}

// These keep NaN, so that it reaches the loss.
template <class D>
HWY_INLINE hn::Vec<D> clip(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  return hn::IfThenElse(hn::Gt(x, one), one, relu(d, x));
}

template <class D>
HWY_INLINE hn::Vec<D> logistic(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  const auto small = exp_of_minus(d, hn::Abs(x));
  const auto above =
      hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, hn::IfThenElse(hn::IsNaN(x), x, one));
  return hn::Div(above, hn::Add(one, small));
}

template <class D>
HWY_INLINE hn::Vec<D> unless_clipped(D d, hn::Vec<D> y, hn::Vec<D> gradient) {
  return hn::IfThenElseZero(hn::And(hn::Gt(y, hn::Zero(d)), hn::Lt(y, hn::Set(d, 1))), gradient);
}

template <Activation kKind, class D>
HWY_INLINE hn::Vec<D> activated(D d, hn::Vec<D> x) {
  using enum Activation;
  if (kKind == kRelu) return relu(d, x);
  if (kKind == kClippedRelu) return clip(d, x);
  if (kKind == kSquaredClippedRelu) return hn::Mul(clip(d, x), clip(d, x));
  if (kKind == kSigmoid) return logistic(d, x);
  if (kKind == kSilu) return hn::Mul(x, logistic(d, x));
  return hn::MulSub(logistic(d, hn::Add(x, x)), hn::Set(d, 2), hn::Set(d, 1));
}

template <Activation kKind, class D>
HWY_INLINE hn::Vec<D> times_slope(D d, hn::Vec<D> known, hn::Vec<D> gradient) {
  using enum Activation;
  if (kKind == kRelu) return hn::IfThenElseZero(hn::Gt(known, hn::Zero(d)), gradient);
  if (kKind == kClippedRelu) return unless_clipped(d, known, gradient);
  if (kKind == kSquaredClippedRelu)
    return unless_clipped(d, known, hn::Mul(hn::Add(known, known), gradient));
  if (kKind == kSilu) {
    const auto gate = logistic(d, known);
    return hn::Mul(hn::MulAdd(known, hn::NegMulAdd(gate, gate, gate), gate), gradient);
  }
  return hn::Mul(hn::NegMulAdd(known, known, kKind == kSigmoid ? known : hn::Set(d, 1)), gradient);
}

// Calls visit<activation>().
template <class Visit>
HWY_INLINE void with_activation(Activation activation, const Visit& visit) {
  using enum Activation;
  if (activation == kRelu) return visit.template operator()<kRelu>();
  if (activation == kClippedRelu) return visit.template operator()<kClippedRelu>();
  if (activation == kSquaredClippedRelu) return visit.template operator()<kSquaredClippedRelu>();
  if (activation == kSigmoid) return visit.template operator()<kSigmoid>();
  if (activation == kSilu) return visit.template operator()<kSilu>();
  visit.template operator()<kTanh>();
}

void activate(Activation activation, Extent extent, Rows out, ConstRows in) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    map_as<false>(extent, out, in, in,
                  [](auto d, auto x, auto) HWY_ATTR { return activated<kKind>(d, x); });
  });
}

void activate_backward(Activation activation, Extent extent, Destination to, ConstRows known,
                       ConstRows gradient) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    map(extent, to, known, gradient,
        [](auto d, auto y, auto g) HWY_ATTR { return times_slope<kKind>(d, y, g); });
  });
}

template <Activation kKind>
HWY_NOINLINE float project_row(const float* in, const float* weights, size_t width) {
  const hn::ScalableTag<float> d;
  std::array<hn::Vec<decltype(d)>, 4> sums;
  sums.fill(hn::Zero(d));
  size_t column = 0;
  for (; column + 4 * kLanes<float> <= width; column += 4 * kLanes<float>) {
    unrolled<4>([&](size_t i) HWY_ATTR {
      const size_t at = column + i * kLanes<float>;
      sums[i] = hn::MulAdd(activated<kKind>(d, hn::LoadU(d, in + at)), hn::LoadU(d, weights + at),
                           sums[i]);
    });
  }
  float total =
      hn::GetLane(hn::SumOfLanes(d, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
  for_each_vector<float>(column, width, [&](auto part, size_t at) HWY_ATTR {
    const auto terms =
        hn::Mul(activated<kKind>(part, hn::LoadU(part, in + at)), hn::LoadU(part, weights + at));
    total += hn::GetLane(hn::SumOfLanes(part, terms));
  });
  return total;
}

void project(Activation activation, const Product& p) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    for (size_t row = 0; row < p.rows; ++row)
      *p.out[row] = project_row<kKind>(p.a[row], p.b.data, p.depth) +
                    (p.start.data != nullptr ? *p.start[row] : 0);
  });
}

template <Activation kKind>
HWY_NOINLINE void project_backward_as(const Extent extent, const ConstRows in, const float* weights,
                                      const ConstRows out_gradient, float* weights_gradient,
                                      const Destination to) {
  for_each_vector<float>(0, extent.width, [=](auto d, size_t at) HWY_ATTR {
    const auto weight = hn::LoadU(d, weights + at);
    auto sum = weights_gradient != nullptr ? hn::LoadU(d, weights_gradient + at) : hn::Zero(d);
    for (size_t row = 0; row < extent.rows; ++row) {
      const auto x = hn::LoadU(d, in[row] + at);
      const auto y = activated<kKind>(d, x);
      const auto gradient = hn::Set(d, *out_gradient[row]);
      sum = hn::MulAdd(gradient, y, sum);
      if (to.rows.data == nullptr) continue;
      const auto part =
          times_slope<kKind>(d, derives_from_input(kKind) ? x : y, hn::Mul(gradient, weight));
      hn::StoreU(to.add ? hn::Add(hn::LoadU(d, to.rows[row] + at), part) : part, d,
                 to.rows[row] + at);
    }
    if (weights_gradient != nullptr) hn::StoreU(sum, d, weights_gradient + at);
  });
}

void project_backward(Activation activation, Extent extent, ConstRows in, const float* weights,
                      ConstRows out_gradient, float* weights_gradient, Destination to) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    project_backward_as<kKind>(extent, in, weights, out_gradient, weights_gradient, to);
  });
}

void multiply_halves(Activation activation, Extent extent, Rows out, ConstRows in, float scale) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    map_as<false>(extent, out, in, in.from(0, extent.width), [=](auto d, auto a, auto b) HWY_ATTR {
      return hn::Mul(hn::Mul(activated<kKind>(d, a), activated<kKind>(d, b)), hn::Set(d, scale));
    });
  });
}

template <Activation kKind>
HWY_NOINLINE void multiply_halves_backward_as(const Extent extent, const Destination to,
                                              const ConstRows in, const ConstRows out_gradient,
                                              float scale) {
  for (size_t row = 0; row < extent.rows; ++row) {
    for_each_vector<float>(
        0, extent.width,
        [=, x = in[row], out = to.rows[row], from = out_gradient[row]](auto d, size_t at) HWY_ATTR {
          const auto gradient = hn::LoadU(d, from + at);
          const auto a = hn::LoadU(d, x + at);
          const auto b = hn::LoadU(d, x + extent.width + at);
          const auto pass_back = [&](auto own, auto other, float* place) HWY_ATTR {
            const auto part = times_slope<kKind>(
                d, derives_from_input(kKind) ? own : activated<kKind>(d, own),
                hn::Mul(hn::Mul(gradient, activated<kKind>(d, other)), hn::Set(d, scale)));
            hn::StoreU(to.add ? hn::Add(hn::LoadU(d, place), part) : part, d, place);
          };
          pass_back(a, b, out + at);
          pass_back(b, a, out + extent.width + at);
        });
  }
}

void multiply_halves_backward(Activation activation, Extent extent, Destination to, ConstRows in,
                              ConstRows out_gradient, float scale) {
  with_activation(activation, [&]<Activation kKind>() HWY_ATTR {
    multiply_halves_backward_as<kKind>(extent, to, in, out_gradient, scale);
  });
}

bool all_finite(const float* values, size_t count) {
  bool finite = true;
  for_each_vector<float>(0, count, [&](auto d, size_t at) HWY_ATTR {
    finite &= hn::AllTrue(d, hn::IsFinite(hn::LoadU(d, values + at)));
  });
  return finite;
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(combine);
HWY_EXPORT(activate);
HWY_EXPORT(activate_backward);
HWY_EXPORT(project);
HWY_EXPORT(project_backward);
HWY_EXPORT(all_finite);
HWY_EXPORT(add_up_rows);
HWY_EXPORT(transpose);
HWY_EXPORT(multiply_halves);
HWY_EXPORT(multiply_halves_backward);

void multiply_halves(Activation activation, Extent extent, Rows out, ConstRows in, float scale) {
  HWY_DYNAMIC_DISPATCH(multiply_halves)(activation, extent, out, in, scale);
}

void multiply_halves_backward(Activation activation, Extent extent, Destination in_gradient,
                              ConstRows in, ConstRows out_gradient, float scale) {
  HWY_DYNAMIC_DISPATCH(multiply_halves_backward)
  (activation, extent, in_gradient, in, out_gradient, scale);
}

void add_up_rows(Extent extent, ConstRows rows, float* sum) {
  HWY_DYNAMIC_DISPATCH(add_up_rows)(extent, rows, sum);
}

void transpose(Extent extent, ConstRows from, Rows to) {
  HWY_DYNAMIC_DISPATCH(transpose)(extent, from, to);
}

void combine(Extent extent, Destination to, ConstRows a, float scale, ConstRows b) {
  HWY_DYNAMIC_DISPATCH(combine)(extent, to, a, scale, b);
}

void activate(Activation activation, Extent extent, Rows out, ConstRows in) {
  HWY_DYNAMIC_DISPATCH(activate)(activation, extent, out, in);
}

void activate_backward(Activation activation, Extent extent, Destination in_gradient,
                       ConstRows known, ConstRows out_gradient) {
  HWY_DYNAMIC_DISPATCH(activate_backward)(activation, extent, in_gradient, known, out_gradient);
}

void project(Activation activation, const Product& product) {
  HWY_DYNAMIC_DISPATCH(project)(activation, product);
}

void project_backward(Activation activation, Extent extent, ConstRows in, const float* weights,
                      ConstRows out_gradient, float* weights_gradient, Destination in_gradient) {
  HWY_DYNAMIC_DISPATCH(project_backward)
  (activation, extent, in, weights, out_gradient, weights_gradient, in_gradient);
}

bool all_finite(const float* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(all_finite)(values, count);
}

}  // namespace gradfold::kernels
#endif
