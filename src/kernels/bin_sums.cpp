#include "kernels/bin_sums.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/bin_sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::CappedTag<int64_t, kBinPadding>;
using RealTag = hn::CappedTag<double, kBinPadding>;
using Vector = hn::Vec<Tag>;
using Real = hn::Vec<RealTag>;
constexpr size_t kStep = hn::MaxLanes(Tag());

struct Fields {
  Vector gradient;
  Vector hessian;
  Vector count;
};

template <Packing kPacking>
using Words = std::array<Vector, packing_words(kPacking)>;

// Calls visit<packing>().
template <class Visit>
HWY_INLINE auto with_packing(Packing packing, const Visit& visit) {
  if (packing == Packing::kFine) return visit.template operator()<Packing::kFine>();
  if (packing == Packing::kPacked) return visit.template operator()<Packing::kPacked>();
  if (packing == Packing::kCounted) return visit.template operator()<Packing::kCounted>();
  return visit.template operator()<Packing::kWide>();
}

template <int kBits>
HWY_INLINE Vector low_bits(Vector v) {
  return hn::And(v, hn::Set(Tag(), (int64_t{1} << kBits) - 1));
}

template <int kBits>
HWY_INLINE Vector join(Vector high, Vector low) {
  return hn::Or(hn::ShiftLeft<kBits>(high), low);
}

template <Packing kPacking>
HWY_INLINE Fields fields_of(const Words<kPacking>& words) {
  if constexpr (kPacking == Packing::kWide) {
    return {words[0], words[1], words[2]};
  } else if constexpr (kPacking == Packing::kFine) {
    return {words[0], hn::ShiftRight<kCountBits>(words[1]), low_bits<kCountBits>(words[1])};
  } else if constexpr (kPacking == Packing::kPacked) {
    return {hn::ShiftRight<kPackedCountBits + kPackedFieldBits>(words[0]),
            low_bits<kPackedFieldBits>(hn::ShiftRight<kPackedCountBits>(words[0])),
            low_bits<kPackedCountBits>(words[0])};
  } else {
    const Vector count = low_bits<kCountBits>(words[0]);
    return {hn::ShiftRight<kCountBits>(words[0]), count, count};
  }
}

template <Packing kPacking>
HWY_INLINE Words<kPacking> words_of(const Fields& fields) {
  if constexpr (kPacking == Packing::kWide) {
    return {fields.gradient, fields.hessian, fields.count};
  } else if constexpr (kPacking == Packing::kFine) {
    return {fields.gradient, join<kCountBits>(fields.hessian, fields.count)};
  } else if constexpr (kPacking == Packing::kPacked) {
    return {join<kPackedCountBits>(join<kPackedFieldBits>(fields.gradient, fields.hessian),
                                   fields.count)};
  } else {
    return {join<kCountBits>(fields.gradient, fields.count)};
  }
}

template <Packing kTo, Packing kFrom>
HWY_INLINE Words<kTo> repack(const Words<kFrom>& words) {
  if constexpr (kTo == kFrom) {
    return words;
  } else {
    return words_of<kTo>(fields_of<kFrom>(words));
  }
}

template <Packing kPacking>
HWY_INLINE Words<kPacking> load_words(PackedSums from, size_t bin) {
  Words<kPacking> words;
  unrolled<packing_words(kPacking)>(
      [&](size_t i) HWY_ATTR { words[i] = hn::LoadU(Tag(), from.words + i * from.stride + bin); });
  return words;
}

template <Packing kFrom>
HWY_INLINE void store_words(const Words<kFrom>& words, PackedSums to, size_t bin) {
  with_packing(to.packing, [&]<Packing kTo>() HWY_ATTR {
    const Words<kTo> stored = repack<kTo, kFrom>(words);
    unrolled<packing_words(kTo)>(
        [&](size_t i) HWY_ATTR { hn::StoreU(stored[i], Tag(), to.words + i * to.stride + bin); });
  });
}

HWY_INLINE Words<Packing::kWide> load_wide(BinSums from, size_t bin) {
  const Tag d;
  return {hn::LoadU(d, from.gradient + bin), hn::LoadU(d, from.hessian + bin),
          hn::LoadU(d, from.count + bin)};
}

HWY_INLINE void store_wide(const Fields& fields, BinSums to, size_t bin, bool add = false) {
  const Tag d;
  const auto put = [&](Vector v, int64_t* at)
                       HWY_ATTR { hn::StoreU(add ? hn::Add(v, hn::LoadU(d, at)) : v, d, at); };
  put(fields.gradient, to.gradient + bin);
  put(fields.hessian, to.hessian + bin);
  put(fields.count, to.count + bin);
}

// Loads narrow cells, and leaves zeros in their place.
template <Packing kFormat>
HWY_INLINE Words<kFormat> take_cells(int64_t* narrow, size_t bin) {
  const Tag d;
  int64_t* cells = narrow + bin * packing_words(kFormat);
  Words<kFormat> words;
  if constexpr (kFormat == Packing::kFine) {
    hn::LoadInterleaved2(d, cells, words[0], words[1]);
  } else {
    words.fill(hn::LoadU(d, cells));
  }
  unrolled<packing_words(kFormat)>([&](size_t i)
                                       HWY_ATTR { hn::StoreU(hn::Zero(d), d, cells + i * kStep); });
  return words;
}

void widen(CellFormat format, int64_t* narrow, size_t bins, BinSums sums, bool add) {
  with_packing(static_cast<Packing>(format), [&]<Packing kFormat>() HWY_ATTR {
    for (size_t bin = 0; bin < bins; bin += kStep)
      store_wide(fields_of<kFormat>(take_cells<kFormat>(narrow, bin)), sums, bin, add);
  });
}

size_t bound_counts(CellFormat format, const int64_t* narrow, size_t bins) {
  int64_t bits = 0;
  if (format == CellFormat::kFine) {
    for (size_t bin = 0; bin < bins; ++bin) bits |= narrow[2 * bin + 1];
  } else {
    for (size_t bin = 0; bin < bins; ++bin) bits |= narrow[bin];
  }
  return static_cast<size_t>(bits) & block_limit(format);
}

void add_sums(BinSums into, BinSums other, size_t bins) {
  for (size_t bin = 0; bin < bins; bin += kStep)
    store_wide(fields_of<Packing::kWide>(load_wide(other, bin)), into, bin, true);
}

void pack_sums(BinSums from, size_t bins, PackedSums to) {
  for (size_t bin = 0; bin < bins; bin += kStep)
    store_words<Packing::kWide>(load_wide(from, bin), to, bin);
}

void unpack_sums(PackedSums from, size_t bins, BinSums to) {
  with_packing(from.packing, [&]<Packing kFrom>() HWY_ATTR {
    for (size_t bin = 0; bin < bins; bin += kStep)
      store_wide(fields_of<kFrom>(load_words<kFrom>(from, bin)), to, bin);
  });
}

// Each lane plus the one kBy before it, and so on for twice that.
template <size_t kBy>
HWY_INLINE Vector add_earlier_lanes(Vector v) {
  const Tag d;
  if constexpr (kBy >= kStep) {
    return v;
  } else {
    const auto earlier = hn::Max(hn::Iota(d, -int64_t{kBy}), hn::Zero(d));
    const auto moved = hn::TableLookupLanes(v, hn::IndicesFromVec(d, earlier));
    return add_earlier_lanes<2 * kBy>(hn::Add(v, hn::IfThenZeroElse(hn::FirstN(d, kBy), moved)));
  }
}

// Turns vectors of bins, given in order, into their cumulative sums.
template <Packing kPacking>
class RunningSum {
 public:
  HWY_INLINE RunningSum() { before_.fill(hn::Zero(Tag())); }

  HWY_INLINE Words<kPacking> after(Words<kPacking> words) {
    const auto last = hn::IndicesFromVec(Tag(), hn::Set(Tag(), int64_t{kStep} - 1));
    unrolled<packing_words(kPacking)>([&](size_t i) HWY_ATTR {
      words[i] = hn::Add(add_earlier_lanes<1>(words[i]), before_[i]);
      before_[i] = hn::TableLookupLanes(words[i], last);
    });
    return words;
  }

 private:
  Words<kPacking> before_;
};

void cumulate(BinSums sums, size_t bins) {
  RunningSum<Packing::kWide> running;
  for (size_t bin = 0; bin < bins; bin += kStep)
    store_wide(fields_of<Packing::kWide>(running.after(load_wide(sums, bin))), sums, bin);
}

// With h and h' the two sides' hessians plus l2, and T their sum, a split's score is
//   G²/T + (g − h × G/T)² × T / (h × h'),
// which is compared with no division. Nothing here reaches a result, so it may round as it likes.
class Screen {
 public:
  HWY_INLINE Screen(const Child& child, const SplitRules& rules)
      : active_(child.to_beat < HUGE_VAL) {
    // The rounding error is below 2^−26 of the score, since T / h is below 2^47.
    constexpr double kRoom = 1 - 0x1p-22;
    const RealTag d;
    const auto gradient = static_cast<double>(child.total.gradient);
    const auto hessian = static_cast<double>(child.total.hessian);
    const double inverse = 1 / (hessian + 2 * rules.l2);
    const double ratio = gradient * inverse;
    const double bar = (child.to_beat * kRoom - gradient * ratio) * inverse;
    ratio_ = hn::Set(d, ratio);
    ratio_of_l2_ = hn::Set(d, ratio * rules.l2);
    bar_ = hn::Set(d, bar);
    bar_of_l2_ = hn::Set(d, -bar * rules.l2 * (hessian + rules.l2));
    hessian_ = hn::Set(d, hessian);
    too_few_ = hn::Set(Tag(), rules.min_count - 1);
    too_many_ = hn::Set(Tag(), child.total.count - rules.min_count + 1);
    passed_ = hn::FirstN(d, 0);
  }

  HWY_INLINE void look_at(const Fields& left, size_t bin) {
    if (!active_) return;
    test(left);
    if (bin == 0) {
      missing_ = {hn::GetLane(left.gradient), hn::GetLane(left.hessian), hn::GetLane(left.count)};
    }
    if (missing_.count == 0) return;
    const Tag d;
    test({hn::Sub(left.gradient, hn::Set(d, missing_.gradient)),
          hn::Sub(left.hessian, hn::Set(d, missing_.hessian)),
          hn::Sub(left.count, hn::Set(d, missing_.count))});
  }

  HWY_INLINE bool passed() const { return !active_ || !hn::AllFalse(RealTag(), passed_); }

 private:
  HWY_INLINE void test(const Fields& left) {
    const Real hessian = whole_to_double(RealTag(), left.hessian);
    const Real gradient = whole_to_double(RealTag(), left.gradient);
    const Real excess = hn::NegMulAdd(hessian, ratio_, hn::Sub(gradient, ratio_of_l2_));
    const auto high = hn::Gt(hn::MulAdd(excess, excess, bar_of_l2_),
                             hn::Mul(hn::Mul(hessian, bar_), hn::Sub(hessian_, hessian)));
    const auto allowed = hn::And(hn::Gt(left.count, too_few_), hn::Lt(left.count, too_many_));
    passed_ = hn::Or(passed_, hn::And(high, hn::RebindMask(RealTag(), allowed)));
  }

  Real ratio_;
  Real ratio_of_l2_;
  Real bar_;
  Real bar_of_l2_;
  Real hessian_;
  Vector too_few_;
  Vector too_many_;
  hn::Mask<RealTag> passed_;
  Sums missing_;
  bool active_;
};

// Works in the parent's packing, in which every sum of its rows fits.
template <Packing kParent, Packing kRaw>
HWY_NOINLINE std::array<bool, 2> divide_as(const RawSums raw, size_t bins, const PackedSums parent,
                                           const std::array<Child, 2>& children,
                                           const SplitRules& rules) {
  const PackedSums first_sums = children[0].cumulative;
  const PackedSums second_sums = children[1].cumulative;
  Screen first_screen(children[0], rules);
  Screen second_screen(children[1], rules);
  RunningSum<kParent> running;
  for (size_t bin = 0; bin < bins; bin += kStep) {
    // A node's features lie one after another, and have left the cache since they were written.
    constexpr size_t kAhead = 128;
    unrolled<packing_words(kParent)>([&](size_t i) {
      __builtin_prefetch(parent.words + i * parent.stride + bin + kAhead);
      if (i < packing_words(first_sums.packing))
        __builtin_prefetch(first_sums.words + i * first_sums.stride + bin + kAhead);
    });
    Words<kParent> first;
    if constexpr (kRaw == Packing::kWide) {
      first = running.after(repack<kParent, kRaw>(load_wide(raw.wide, bin)));
    } else {
      first = running.after(repack<kParent, kRaw>(take_cells<kRaw>(raw.narrow, bin)));
    }
    Words<kParent> second = load_words<kParent>(parent, bin);
    unrolled<packing_words(kParent)>([&](size_t i)
                                         HWY_ATTR { second[i] = hn::Sub(second[i], first[i]); });
    store_words<kParent>(first, first_sums, bin);
    store_words<kParent>(second, second_sums, bin);
    first_screen.look_at(fields_of<kParent>(first), bin);
    second_screen.look_at(fields_of<kParent>(second), bin);
  }
  return {first_screen.passed(), second_screen.passed()};
}

std::array<bool, 2> divide_sums(RawSums raw, size_t bins, PackedSums parent,
                                const std::array<Child, 2>& children, const SplitRules& rules) {
  using enum Packing;
  const Packing cells = raw.narrow != nullptr ? static_cast<Packing>(raw.format) : kWide;
  return with_packing(parent.packing, [&]<Packing kParent>() HWY_ATTR {
    if (cells == kParent) return divide_as<kParent, kParent>(raw, bins, parent, children, rules);
    if (cells == kPacked && kParent == kFine)
      return divide_as<kFine, kPacked>(raw, bins, parent, children, rules);
    raw.widened(bins);
    return divide_as<kParent, kWide>(raw, bins, parent, children, rules);
  });
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(widen);
HWY_EXPORT(bound_counts);
HWY_EXPORT(add_sums);
HWY_EXPORT(cumulate);
HWY_EXPORT(pack_sums);
HWY_EXPORT(unpack_sums);
HWY_EXPORT(divide_sums);

void widen(CellFormat format, int64_t* narrow, size_t bins, BinSums sums, bool add) {
  HWY_DYNAMIC_DISPATCH(widen)(format, narrow, bins, sums, add);
}

size_t bound_counts(CellFormat format, const int64_t* narrow, size_t bins) {
  return HWY_DYNAMIC_DISPATCH(bound_counts)(format, narrow, bins);
}

void add_sums(BinSums into, BinSums other, size_t bins) {
  HWY_DYNAMIC_DISPATCH(add_sums)(into, other, bins);
}

void cumulate(BinSums sums, size_t bins) { HWY_DYNAMIC_DISPATCH(cumulate)(sums, bins); }

void pack_sums(BinSums from, size_t bins, PackedSums to) {
  HWY_DYNAMIC_DISPATCH(pack_sums)(from, bins, to);
}

void unpack_sums(PackedSums from, size_t bins, BinSums to) {
  HWY_DYNAMIC_DISPATCH(unpack_sums)(from, bins, to);
}

std::array<bool, 2> divide_sums(RawSums raw, size_t bins, PackedSums parent,
                                const std::array<Child, 2>& children, const SplitRules& rules) {
  return HWY_DYNAMIC_DISPATCH(divide_sums)(raw, bins, parent, children, rules);
}

}  // namespace gradfold::kernels
#endif
