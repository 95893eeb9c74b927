#include "kernels/split_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/split_scan.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

using Tag = hn::CappedTag<double, kBinPadding>;

HWY_INLINE hn::Vec<Tag> load_less(const int64_t* sums, int64_t excluded) {
  const hn::RebindToSigned<Tag> di;
  return whole_to_double(Tag(), hn::Sub(hn::LoadU(di, sums), hn::Set(di, excluded)));
}

template <bool kL1>
HWY_INLINE hn::Vec<Tag> shrunk_squared(hn::Vec<Tag> gradient, double l1) {
  if (kL1) gradient = hn::Max(hn::Sub(hn::Abs(gradient), hn::Set(Tag(), l1)), hn::Zero(Tag()));
  return hn::Mul(gradient, gradient);
}

template <bool kL1>
ScanResult scan(BinSums cumulative, size_t bins, Sums excluded, Sums total, const SplitRules rules,
                double to_beat) {
  const Tag d;
  const auto total_gradient = hn::Set(d, static_cast<double>(total.gradient));
  const auto total_hessian = hn::Set(d, static_cast<double>(total.hessian));
  const auto l2 = hn::Set(d, rules.l2);
  const auto fewest_rows = hn::Set(d, static_cast<double>(rules.min_count));
  const auto total_rows = hn::Set(d, static_cast<double>(total.count));
  const auto least_hessian = hn::Set(d, static_cast<double>(rules.min_hessian));
  ScanResult best{to_beat, 0};
  // A product rules out nearly every bin, with room for its rounding, and saves the division.
  constexpr double kRoom = 1 - 0x1p-40;
  auto bar = hn::Set(d, to_beat * kRoom);
  for (size_t bin = 0; bin < bins; bin += hn::Lanes(d)) {
    const auto gradient = load_less(cumulative.gradient + bin, excluded.gradient);
    const auto hessian = load_less(cumulative.hessian + bin, excluded.hessian);
    const auto rows = load_less(cumulative.count + bin, excluded.count);
    const auto other_hessian = hn::Sub(total_hessian, hessian);
    const auto left_hessian = hn::Add(hessian, l2);
    const auto right_hessian = hn::Add(other_hessian, l2);
    const auto left = hn::Mul(shrunk_squared<kL1>(gradient, rules.l1), right_hessian);
    const auto right =
        hn::Mul(shrunk_squared<kL1>(hn::Sub(total_gradient, gradient), rules.l1), left_hessian);
    const auto above = hn::Add(left, right);
    const auto below = hn::Mul(left_hessian, right_hessian);
    const auto allowed = hn::And(hn::Ge(hn::Min(rows, hn::Sub(total_rows, rows)), fewest_rows),
                                 hn::Ge(hn::Min(hessian, other_hessian), least_hessian));
    if (HWY_LIKELY(hn::AllFalse(d, hn::And(allowed, hn::Ge(above, hn::Mul(bar, below)))))) continue;
    const auto score = hn::IfThenElse(allowed, hn::Div(above, below), hn::Set(d, best.score));
    const auto top = hn::MaxOfLanes(d, score);
    if (!(hn::GetLane(top) > best.score)) continue;
    best = {hn::GetLane(top), bin + static_cast<size_t>(hn::FindFirstTrue(d, hn::Eq(score, top)))};
    bar = hn::Set(d, best.score * kRoom);
  }
  return best;
}

ScanResult scan_splits(BinSums cumulative, size_t bins, Sums excluded, Sums total,
                       const SplitRules& rules, double to_beat) {
  return rules.l1 > 0 ? scan<true>(cumulative, bins, excluded, total, rules, to_beat)
                      : scan<false>(cumulative, bins, excluded, total, rules, to_beat);
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(scan_splits);

ScanResult scan_splits(BinSums cumulative, size_t bins, Sums excluded, Sums total,
                       const SplitRules& rules, double to_beat) {
  return HWY_DYNAMIC_DISPATCH(scan_splits)(cumulative, bins, excluded, total, rules, to_beat);
}

}  // namespace gradfold::kernels
#endif
