#include "kernels/sparse_affine.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse_affine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

using Full = hn::ScalableTag<float>;
constexpr size_t kTileVectors = std::min<size_t>(8, 64 / kLanes<float>);

constexpr size_t kPackedFloats = kPackedWidth / 2;

constexpr size_t kTurn = 16;  // additions between two fetches

// Fetches come a few at a time, since a burst would fill the queues and stop the additions.
class Fetcher {
 public:
  Fetcher() = default;
  Fetcher(Summands table, Upcoming upcoming)
      : table_(table.rows),
        width_(table.are_packed ? kPackedFloats : table.width),
        rows_(upcoming.rows),
        each_turn_(ceil_div(rows_.size() * kTurn, std::max<size_t>(upcoming.entries, 1))) {}

  HWY_INLINE void turn() {
    for (size_t i = 0; i < each_turn_ && next_ < rows_.size(); ++i, ++next_) {
      for (size_t at = 0; at < width_; at += 16)
        __builtin_prefetch(table_[rows_[next_]] + at, 0, 2);
    }
  }

 private:
  ConstRows table_;
  size_t width_ = 0;
  std::span<const uint32_t> rows_;
  size_t each_turn_ = 0;
  size_t next_ = 0;
};

// The entries of a list from `at` on, as far as the row `last` if it ascends.
struct Run {
  const uint32_t* at;
  const uint32_t* end;
  uint32_t last = UINT32_MAX;
};

HWY_INLINE hn::Vec<Full> pack(hn::Vec<Full> high, hn::Vec<Full> low) {
  const hn::RebindToUnsigned<Full> d;
  const auto rounded = [&](auto x)
                           HWY_ATTR { return hn::Add(hn::BitCast(d, x), hn::Set(d, 0x8000)); };
  return hn::BitCast(Full(), hn::Or(hn::And(rounded(high), hn::Set(d, 0xFFFF0000)),
                                    hn::ShiftRight<16>(rounded(low))));
}

// Sums rows in registers. Returns where it stopped.
template <size_t kVectors, bool kFetches, bool kPacked, class D>
HWY_INLINE const uint32_t* sum_tile(D d, ConstRows table, Run run, const float* start, float* out,
                                    Fetcher& fetcher) {
  constexpr size_t kStep = hn::MaxLanes(D());
  const auto column_of = [](size_t i) {
    return kPacked ? i / 2 * kStep + i % 2 * kPackedFloats : i * kStep;
  };
  std::array<hn::Vec<D>, kVectors> sums;
  unrolled<kVectors>([&](size_t i) HWY_ATTR {
    sums[i] = start != nullptr ? hn::LoadU(d, start + column_of(i)) : hn::Zero(d);
  });
  const auto add = [&](const float* row) HWY_ATTR {
    if constexpr (kPacked) {
      const hn::RebindToUnsigned<D> bits;
      unrolled<kVectors / 2>([&](size_t i) HWY_ATTR {
        const auto both = in_register(hn::BitCast(bits, hn::LoadU(d, row + i * kStep)));
        sums[2 * i] =
            hn::Add(sums[2 * i], hn::BitCast(d, hn::And(both, hn::Set(bits, 0xFFFF0000))));
        sums[2 * i + 1] = hn::Add(sums[2 * i + 1], hn::BitCast(d, hn::ShiftLeft<16>(both)));
      });
    } else {
      unrolled<kVectors>(
          [&](size_t i) HWY_ATTR { sums[i] = hn::Add(sums[i], hn::LoadU(d, row + i * kStep)); });
    }
  };
  const uint32_t* at = run.at;
  for (; kFetches && run.end - at >= ptrdiff_t{kTurn} && at[kTurn - 1] <= run.last; at += kTurn) {
    fetcher.turn();
    // Unrolled whole, GCC finishes one vector's sum before it starts the next.
#pragma GCC unroll 2
    for (size_t i = 0; i < kTurn; ++i) add(table[at[i]]);
  }
  if (kFetches) fetcher.turn();
  for (; at != run.end && *at <= run.last; ++at) add(table[*at]);
  unrolled<kVectors>([&](size_t i) HWY_ATTR { hn::StoreU(sums[i], d, out + column_of(i)); });
  return at;
}

template <bool kFetches, bool kPacked>
HWY_INLINE const uint32_t* sum_row(ConstRows table, size_t width, Run run, const float* start,
                                   float* out, Fetcher& fetcher) {
  constexpr size_t kTileFloats = kTileVectors * kLanes<float> / (kPacked ? 2 : 1);
  const uint32_t* stop = run.at;
  const auto from = [=](size_t column) { return start != nullptr ? start + column : nullptr; };
  size_t column = 0;
  for (; column + kTileFloats <= (kPacked ? kPackedFloats : width); column += kTileFloats)
    stop = sum_tile<kTileVectors, kFetches, kPacked>(Full(), table.from(0, column), run,
                                                     from(column), out + column, fetcher);
  if (kPacked || column == width) return stop;
  if (kFetches) fetcher.turn();
  for_each_vector<float>(column, width, [&](auto d, size_t rest) HWY_ATTR {
    stop = sum_tile<1, false, false>(d, table.from(0, rest), run, from(rest), out + rest, fetcher);
  });
  return stop;
}

// The stride of packed rows is a constant, which spares a multiplication for each.
template <bool kPacked>
HWY_INLINE ConstRows rows_of(Summands table) {
  return {table.rows.data, kPacked ? kPackedFloats : table.rows.stride};
}

template <bool kPacked>
HWY_NOINLINE void sum_lists_as(Summands table, Lists lists, std::span<const uint32_t> chosen,
                               const float* start, Rows out) {
  Fetcher none;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const uint64_t* offsets = lists.offsets + chosen[i];
    sum_row<false, kPacked>(rows_of<kPacked>(table), table.width,
                            {lists.indices + offsets[0], lists.indices + offsets[1]}, start, out[i],
                            none);
  }
}

void sum_lists(Summands table, Lists lists, std::span<const uint32_t> chosen, const float* start,
               Rows out) {
  (table.are_packed ? sum_lists_as<true> : sum_lists_as<false>)(table, lists, chosen, start, out);
}

template <bool kPacked>
HWY_NOINLINE void add_lists_below_as(Summands table, Lists lists, std::span<uint64_t> cursors,
                                     uint32_t limit, Destination out, Upcoming upcoming) {
  constexpr size_t kAhead = 4;
  Fetcher fetcher(table, upcoming);
  for (size_t i = 0; i < cursors.size(); ++i) {
    if (i + kAhead < cursors.size()) {
      for (size_t line = 0; line < 3; ++line)
        __builtin_prefetch(lists.indices + cursors[i + kAhead] + 16 * line);
    }
    const Run run{lists.indices + cursors[i], lists.indices + lists.offsets[i + 1], limit - 1};
    if (out.add && (run.at == run.end || *run.at >= limit)) continue;
    cursors[i] += sum_row<true, kPacked>(rows_of<kPacked>(table), table.width, run,
                                         out.add ? out.rows[i] : nullptr, out.rows[i], fetcher) -
                  run.at;
  }
}

void add_lists_below(Summands table, Lists lists, std::span<uint64_t> cursors, uint32_t limit,
                     Destination out, Upcoming upcoming) {
  (table.are_packed ? add_lists_below_as<true> : add_lists_below_as<false>)(table, lists, cursors,
                                                                            limit, out, upcoming);
}

template <class D>
HWY_INLINE hn::Vec<D> joined(D d, const float* own, const float* shared, size_t width,
                             Factors factors, size_t row, size_t at, float clip) {
  auto sum = hn::LoadU(d, own + row * width + at);
  for (size_t i = 0; i < factors.per_row; ++i)
    sum = hn::Add(sum, hn::LoadU(d, shared + factors.map[row * factors.per_row + i] * width + at));
  return within(hn::Set(d, clip), sum);
}

void pack_with_factors(const float* own, const float* shared, Factors factors,
                       std::span<const uint32_t> rows, float clip, float* out) {
  constexpr size_t kAhead = 8;
  const Full d;
  for (size_t place = 0; place < rows.size(); ++place) {
    if (place + kAhead < rows.size()) {
      prefetch_row(own + rows[place + kAhead] * kPackedWidth, kPackedWidth);
      prefetch_row(out + rows[place + kAhead] * kPackedFloats, kPackedFloats);
    }
    const size_t row = rows[place];
    for (size_t at = 0; at < kPackedFloats; at += kLanes<float>) {
      hn::StoreU(pack(joined(d, own, shared, kPackedWidth, factors, row, at, clip),
                      joined(d, own, shared, kPackedWidth, factors, row, at + kPackedFloats, clip)),
                 d, out + row * kPackedFloats + at);
    }
  }
}

void scatter_packed(ConstRows from, std::span<const uint32_t> places, float* to, bool stream) {
  const Full d;
  stream = stream && reinterpret_cast<uintptr_t>(to) % 64 == 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const float* row = from[i];
    float* place = to + places[i] * kPackedFloats;
    for (size_t at = 0; at < kPackedFloats; at += kLanes<float>) {
      const auto both = pack(hn::LoadU(d, row + at), hn::LoadU(d, row + kPackedFloats + at));
      stream ? hn::Stream(both, d, place + at) : hn::StoreU(both, d, place + at);
    }
  }
}

void add_factors(const float* own, const float* shared, size_t width, Factors factors,
                 std::span<const uint32_t> rows, float clip, float* out) {
  constexpr size_t kAhead = 8;
  for (size_t place = 0; place < rows.size(); ++place) {
    if (place + kAhead < rows.size()) {
      prefetch_row(own + rows[place + kAhead] * width, width);
      prefetch_row(out + rows[place + kAhead] * width, width);
    }
    const size_t row = rows[place];
    for_each_vector<float>(0, width, [=](auto d, size_t at) HWY_ATTR {
      hn::StoreU(joined(d, own, shared, width, factors, row, at, clip), d, out + row * width + at);
    });
  }
}

void spread_to_factors(const float* gradients, size_t width, Factors factors,
                       std::span<const uint32_t> rows, float* shared) {
  for (const size_t row : rows) {
    for (size_t i = 0; i < factors.per_row; ++i) {
      float* sum = shared + factors.map[row * factors.per_row + i] * width;
      for_each_vector<float>(0, width, [=](auto d, size_t at) HWY_ATTR {
        hn::StoreU(hn::Add(hn::LoadU(d, sum + at), hn::LoadU(d, gradients + at)), d, sum + at);
      });
    }
    gradients += width;
  }
}

void scatter_rows(ConstRows from, size_t width, std::span<const uint32_t> places, Rows to,
                  bool stream) {
  const Full d;
  stream = stream &&
           (reinterpret_cast<uintptr_t>(to.data) / sizeof(float) | to.stride | width) % 16 == 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const float* row = from[i];
    float* place = to[places[i]];
    if (!stream) {
      for_each_vector<float>(0, width, [=](auto part, size_t at) HWY_ATTR {
        hn::StoreU(hn::LoadU(part, row + at), part, place + at);
      });
      continue;
    }
    for (size_t at = 0; at < width; at += kLanes<float>)
      hn::Stream(hn::LoadU(d, row + at), d, place + at);
  }
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(sum_lists);
HWY_EXPORT(add_lists_below);
HWY_EXPORT(add_factors);
HWY_EXPORT(spread_to_factors);
HWY_EXPORT(scatter_rows);
HWY_EXPORT(pack_with_factors);
HWY_EXPORT(scatter_packed);

void pack_with_factors(const float* own, const float* shared, Factors factors,
                       std::span<const uint32_t> rows, float clip, float* out) {
  HWY_DYNAMIC_DISPATCH(pack_with_factors)(own, shared, factors, rows, clip, out);
}

void scatter_packed(ConstRows from, std::span<const uint32_t> places, float* to, bool stream) {
  HWY_DYNAMIC_DISPATCH(scatter_packed)(from, places, to, stream);
}

void add_factors(const float* own, const float* shared, size_t width, Factors factors,
                 std::span<const uint32_t> rows, float clip, float* out) {
  HWY_DYNAMIC_DISPATCH(add_factors)(own, shared, width, factors, rows, clip, out);
}

void spread_to_factors(const float* gradients, size_t width, Factors factors,
                       std::span<const uint32_t> rows, float* shared) {
  HWY_DYNAMIC_DISPATCH(spread_to_factors)(gradients, width, factors, rows, shared);
}

void sum_lists(Summands table, Lists lists, std::span<const uint32_t> chosen, const float* start,
               Rows out) {
  HWY_DYNAMIC_DISPATCH(sum_lists)(table, lists, chosen, start, out);
}

void add_lists_below(Summands table, Lists lists, std::span<uint64_t> cursors, uint32_t limit,
                     Destination out, Upcoming upcoming) {
  HWY_DYNAMIC_DISPATCH(add_lists_below)(table, lists, cursors, limit, out, upcoming);
}

void scatter_rows(ConstRows from, size_t width, std::span<const uint32_t> places, Rows to,
                  bool stream) {
  HWY_DYNAMIC_DISPATCH(scatter_rows)(from, width, places, to, stream);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace gradfold::kernels
#endif
