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

constexpr size_t kTurn = 16;  // additions between two fetches

// Fetches come a few at a time, since a burst would fill the queues and stop the additions.
class Fetcher {
 public:
  Fetcher() = default;
  Fetcher(ConstRows table, size_t width, Upcoming upcoming)
      : table_(table),
        width_(width),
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

// Sums rows in registers. Returns where it stopped.
template <size_t kVectors, bool kFetches, class D>
HWY_INLINE const uint32_t* sum_tile(D d, ConstRows table, Run run, const float* start, float* out,
                                    Fetcher& fetcher) {
  constexpr size_t kStep = hn::MaxLanes(D());
  std::array<hn::Vec<D>, kVectors> sums;
  unrolled<kVectors>([&](size_t i) HWY_ATTR {
    sums[i] = start != nullptr ? hn::LoadU(d, start + i * kStep) : hn::Zero(d);
  });
  const auto add = [&](const float* row) HWY_ATTR {
    unrolled<kVectors>([&](size_t i)
                           HWY_ATTR { sums[i] = hn::Add(sums[i], hn::LoadU(d, row + i * kStep)); });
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
  unrolled<kVectors>([&](size_t i) HWY_ATTR { hn::StoreU(sums[i], d, out + i * kStep); });
  return at;
}

template <bool kFetches>
HWY_INLINE const uint32_t* sum_row(ConstRows table, size_t width, Run run, const float* start,
                                   float* out, Fetcher& fetcher) {
  const uint32_t* stop = run.at;
  const auto from = [=](size_t column) { return start != nullptr ? start + column : nullptr; };
  size_t column = 0;
  for (; column + kTileVectors * kLanes<float> <= width; column += kTileVectors * kLanes<float>)
    stop = sum_tile<kTileVectors, kFetches>(Full(), table.from(0, column), run, from(column),
                                            out + column, fetcher);
  if (column == width) return stop;
  if (kFetches) fetcher.turn();
  for_each_vector<float>(column, width, [&](auto d, size_t rest) HWY_ATTR {
    stop = sum_tile<1, false>(d, table.from(0, rest), run, from(rest), out + rest, fetcher);
  });
  return stop;
}

void sum_lists(ConstRows table, size_t width, Lists lists, std::span<const uint32_t> chosen,
               const float* start, Rows out) {
  Fetcher none;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const uint64_t* offsets = lists.offsets + chosen[i];
    sum_row<false>(table, width, {lists.indices + offsets[0], lists.indices + offsets[1]}, start,
                   out[i], none);
  }
}

void add_lists_below(ConstRows table, size_t width, Lists lists, std::span<uint64_t> cursors,
                     uint32_t limit, Destination out, Upcoming upcoming) {
  constexpr size_t kAhead = 4;
  Fetcher fetcher(table, width, upcoming);
  for (size_t i = 0; i < cursors.size(); ++i) {
    if (i + kAhead < cursors.size()) {
      for (size_t line = 0; line < 3; ++line)
        __builtin_prefetch(lists.indices + cursors[i + kAhead] + 16 * line);
    }
    const Run run{lists.indices + cursors[i], lists.indices + lists.offsets[i + 1], limit - 1};
    if (out.add && (run.at == run.end || *run.at >= limit)) continue;
    cursors[i] +=
        sum_row<true>(table, width, run, out.add ? out.rows[i] : nullptr, out.rows[i], fetcher) -
        run.at;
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
    const uint32_t* map = factors.map + row * factors.per_row;
    for_each_vector<float>(0, width, [=](auto d, size_t at) HWY_ATTR {
      auto sum = hn::LoadU(d, own + row * width + at);
      for (size_t i = 0; i < factors.per_row; ++i)
        sum = hn::Add(sum, hn::LoadU(d, shared + map[i] * width + at));
      hn::StoreU(within(hn::Set(d, clip), sum), d, out + row * width + at);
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

void add_factors(const float* own, const float* shared, size_t width, Factors factors,
                 std::span<const uint32_t> rows, float clip, float* out) {
  HWY_DYNAMIC_DISPATCH(add_factors)(own, shared, width, factors, rows, clip, out);
}

void spread_to_factors(const float* gradients, size_t width, Factors factors,
                       std::span<const uint32_t> rows, float* shared) {
  HWY_DYNAMIC_DISPATCH(spread_to_factors)(gradients, width, factors, rows, shared);
}

void sum_lists(ConstRows table, size_t width, Lists lists, std::span<const uint32_t> chosen,
               const float* start, Rows out) {
  HWY_DYNAMIC_DISPATCH(sum_lists)(table, width, lists, chosen, start, out);
}

void add_lists_below(ConstRows table, size_t width, Lists lists, std::span<uint64_t> cursors,
                     uint32_t limit, Destination out, Upcoming upcoming) {
  HWY_DYNAMIC_DISPATCH(add_lists_below)(table, width, lists, cursors, limit, out, upcoming);
}

void scatter_rows(ConstRows from, size_t width, std::span<const uint32_t> places, Rows to,
                  bool stream) {
  HWY_DYNAMIC_DISPATCH(scatter_rows)(from, width, places, to, stream);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace gradfold::kernels
#endif
