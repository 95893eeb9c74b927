// The forward kernels of segment.h for grouped entries, for any reducer R. A part of segment-inl.h.
#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <template <class> class R, class T>
class Forward {
  using Arrays = const SegmentArrays<T>&;
  using Full = hn::ScalableTag<T>;
  using Result = Results<R, T>;
  static constexpr ReducerTraits kTraits = R<Full>::kTraits;
  static constexpr size_t kFields = kTraits.state_fields();

  static constexpr auto kLaneNumbers = [] {
    std::array<T, 4 * kLanes<T>> numbers{};
    std::iota(numbers.begin(), numbers.end(), T{0});
    return numbers;
  }();

 public:
  static void reduce(Arrays arrays, Range segments) {
    if (arrays.values.width == 1 && arrays.rows == nullptr) return reduce_runs(arrays, segments);
    if constexpr (kFields == 1) {
      if (arrays.rows == nullptr && arrays.values.width < 2 * kLanes<T>)
        return with_known_width<T>(arrays.values.width, [&](auto width) HWY_ATTR {
          reduce_narrow(arrays, segments, width);
        });
    }
    const size_t readable = arrays.offsets[segments.end];
    for (size_t segment = segments.begin; segment < segments.end; ++segment) {
      accumulate(arrays, {arrays.offsets[segment], arrays.offsets[segment + 1]}, readable, segment,
                 nullptr);
    }
  }

  static void reduce_piece(Arrays arrays, Range slots, T* state) {
    if (arrays.values.width > 1 || arrays.rows != nullptr)
      return accumulate(arrays, slots, slots.end, 0, state);
    std::array<State<Full>, kLanes<T>> runs;
    runs.fill(R<Full>::identity());
    runs[0] = run_state(arrays, slots);
    const State<Full> merged = merge_lanes(runs);
    state[0] = hn::GetLane(merged.a);
    state[1] = hn::GetLane(merged.b);
  }

  static void fold_pieces(Arrays arrays, size_t segment, const T* states, size_t pieces) {
    const size_t width = arrays.values.width;
    const size_t count = arrays.offsets[segment + 1] - arrays.offsets[segment];
    for_each_vector<T>(0, width, [&]<class D>(D d, size_t column) HWY_ATTR {
      State<D> state = R<D>::identity();
      for (size_t piece = 0; piece < pieces; ++piece) {
        const T* fields = states + piece * kStateFields * width + column;
        state = R<D>::merge(state, {hn::LoadU(d, fields), hn::LoadU(d, fields + width)});
      }
      Result::emit(arrays, segment, column, state, count);
    });
  }

 private:
  // Sums of short rows that lie in order.
  template <class Width>
  static HWY_NOINLINE void reduce_narrow(const SegmentArrays<T> arrays, Range segments,
                                         Width width) {
    for (size_t segment = segments.begin; segment < segments.end; ++segment) {
      const Range slots{arrays.offsets[segment], arrays.offsets[segment + 1]};
      for_each_vector<T>(0, width, [&]<class D>(D d, size_t column) HWY_ATTR {
        State<D> state = R<D>::identity();
        for (size_t slot = slots.begin; slot < slots.end; ++slot) {
          const auto value = hn::LoadU(d, arrays.values.data + slot * width + column);
          state = R<D>::add(
              state, kTraits.weighted ? hn::Mul(value, hn::Set(d, arrays.weights[slot])) : value,
              value);
        }
        Result::emit(arrays, segment, column, state, slots.size());
      });
    }
  }

  // Finds the largest values first, which leaves less to do for each exponential. Returns false,
  // having changed nothing, if some value may be infinite or NaN.
  template <size_t kVectors, class D>
  static HWY_INLINE bool add_exponentials(D d, Arrays arrays, Range slots, size_t readable,
                                          size_t column, std::array<State<D>, kVectors>& states) {
    const size_t width = arrays.values.width;
    const auto value = [&](size_t slot, size_t i) HWY_ATTR {
      return hn::LoadU(d,
                       arrays.values.data + arrays.row(slot) * width + column + i * hn::Lanes(d));
    };
    std::array<hn::Vec<D>, kVectors> largest;
    std::array<hn::Vec<D>, kVectors> sums;
    largest.fill(minus_infinity(d));
    sums.fill(hn::Zero(d));
    for (size_t slot = slots.begin; slot < slots.end; ++slot) {
      unrolled<kVectors>([&](size_t i) HWY_ATTR {
        largest[i] = hn::Max(largest[i], value(slot, i));
        sums[i] = hn::Add(sums[i], value(slot, i));
      });
    }
    const auto is_finite = [&](hn::Vec<D> sum)
                               HWY_ATTR { return hn::AllTrue(d, hn::IsFinite(sum)); };
    if (!std::all_of(sums.begin(), sums.end(), is_finite)) return false;
    sums.fill(hn::Zero(d));
    for (size_t slot = slots.begin; slot < slots.end; ++slot) {
      // These columns of the next segments arrive meanwhile.
      if (const size_t ahead = slot + std::max<size_t>(slots.size(), 32); ahead < readable)
        prefetch_row(arrays.values.data + arrays.row(ahead) * width + column,
                     kVectors * hn::Lanes(d));
      std::array<hn::Vec<D>, kVectors> terms;
      unrolled<kVectors>([&](size_t i)
                             HWY_ATTR { terms[i] = hn::Sub(largest[i], value(slot, i)); });
      terms = exps_of_minus(d, terms);
      unrolled<kVectors>([&](size_t i) HWY_ATTR { sums[i] = hn::Add(sums[i], terms[i]); });
    }
    unrolled<kVectors>([&](size_t i) HWY_ATTR { states[i] = {largest[i], sums[i]}; });
    return true;
  }

  // Reduces kVectors vectors of columns in registers: to `piece` if set, or else to the result.
  template <size_t kVectors, class D>
  static HWY_INLINE void tile(D d, Arrays arrays, Range slots, size_t readable, size_t column,
                              size_t segment, T* piece) {
    constexpr size_t kAhead = 16;
    const size_t width = arrays.values.width;
    std::array<State<D>, kVectors> states;
    for (State<D>& state : states) state = R<D>::identity();
    bool is_done = false;
    if constexpr (kTraits.exponential && kVectors > 1)
      is_done = add_exponentials(d, arrays, slots, readable, column, states);
    for (size_t slot = slots.begin; slot < slots.end && !is_done; ++slot) {
      // The first tile fetches for the others too, as far as prefetch_row goes.
      if (slot + kAhead < readable && column * sizeof(T) % kPrefetchBytes == 0)
        prefetch_row(arrays.values.data + arrays.row(slot + kAhead) * width + column,
                     width - column);
      const T* row = arrays.values.data + arrays.row(slot) * width + column;
      const size_t position = arrays.position(slot);
      const auto weight = hn::Set(d, kTraits.weighted ? arrays.weights[position] : 1);
#pragma GCC unroll 8
      for (size_t i = 0; i < kVectors; ++i) {
        const auto value = hn::LoadU(d, row + i * hn::Lanes(d));
        states[i] = R<D>::add(states[i], kTraits.weighted ? hn::Mul(value, weight) : value,
                              position_bits(d, position));
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kVectors; ++i) {
      const size_t at = column + i * hn::Lanes(d);
      if (piece == nullptr) {
        Result::emit(arrays, segment, at, states[i], slots.size());
      } else {
        hn::StoreU(states[i].a, d, piece + at);
        hn::StoreU(states[i].b, d, piece + width + at);
      }
    }
  }

  // Slots below `readable` may be looked at, to prefetch their rows.
  static HWY_NOINLINE void accumulate(const SegmentArrays<T> arrays, Range slots, size_t readable,
                                      size_t segment, T* piece) {
    constexpr size_t kVectors = kLanes<T> == 1 ? 2 : 8 / kFields;
    size_t column = 0;
    for (; column + kVectors * kLanes<T> <= arrays.values.width; column += kVectors * kLanes<T>) {
      tile<kVectors>(Full(), arrays, slots, readable, column, segment, piece);
    }
    for_each_vector<T>(column, arrays.values.width, [&](auto d, size_t at) HWY_ATTR {
      tile<1>(d, arrays, slots, readable, at, segment, piece);
    });
  }

  // Adds the entries from `at` whose lanes are `inside`. The others are read, but left out.
  static HWY_INLINE State<Full> add_lanes(State<Full> state, const T* values, const T* weights,
                                          size_t at, hn::Mask<Full> inside) {
    const Full d;
    const auto value = kTraits.weighted ? hn::Mul(hn::LoadU(d, values), hn::LoadU(d, weights))
                                        : hn::LoadU(d, values);
    const State<Full> next = R<Full>::add(state, value, position_run(d, at));
    return {hn::IfThenElse(inside, next.a, state.a),
            kFields > 1 ? hn::IfThenElse(inside, next.b, state.b) : state.b};
  }

  // Width 1, consecutive entries: lane i takes every entry i, i + lanes, ... of the run.
  static HWY_INLINE State<Full> run_state(Arrays arrays, Range run) {
    const Full d;
    // Several vectors a turn cost less than the mispredicted end of a loop over one.
    constexpr size_t kTurn = 4 * kLanes<T>;
    const auto weights_at = [&](size_t at) {
      return kTraits.weighted ? arrays.weights + at : nullptr;
    };
    State<Full> state = R<Full>::identity();
    size_t at = run.begin;
    for (; at < run.end && at + kTurn <= arrays.values.rows; at += kTurn) {
      const auto left = hn::Set(d, static_cast<T>(static_cast<int64_t>(run.end - at)));
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kTurn; lane += kLanes<T>) {
        state = add_lanes(state, arrays.values.data + at + lane, weights_at(at + lane), at + lane,
                          hn::Lt(hn::LoadU(d, &kLaneNumbers[lane]), left));
        if (lane == 0 && run.size() <= kLanes<T>) return state;
      }
    }
    for (; at < run.end; at += kLanes<T>) {  // near the end of the array, from a copy
      const size_t count = std::min(run.end - at, kLanes<T>);
      std::array<T, kLanes<T>> values{};
      std::array<T, kLanes<T>> weights{};
      std::copy_n(arrays.values.data + at, count, values.begin());
      if (kTraits.weighted) std::copy_n(weights_at(at), count, weights.begin());
      state = add_lanes(state, values.data(), weights.data(), at, hn::FirstN(d, count));
    }
    return state;
  }

  // Lane i of the result is the merge of all lanes of runs[i].
  static HWY_INLINE State<Full> merge_lanes(std::array<State<Full>, kLanes<T>>& runs) {
#if HWY_TARGET != HWY_SCALAR
    const Full d;
    for (size_t left = kLanes<T> / 2; left > 0; left /= 2) {
      for (size_t i = 0; i < left; ++i) {
        const State<Full> low = runs[2 * i];
        const State<Full> high = runs[2 * i + 1];
        runs[i] =
            R<Full>::merge({hn::ConcatEven(d, high.a, low.a), hn::ConcatEven(d, high.b, low.b)},
                           {hn::ConcatOdd(d, high.a, low.a), hn::ConcatOdd(d, high.b, low.b)});
      }
    }
#endif
    return runs[0];
  }

  // A vector's worth of segments shares the merging of lanes and the finish.
  static void reduce_runs(const SegmentArrays<T> arrays, Range segments) {
    for (size_t first = segments.begin; first < segments.end; first += kLanes<T>) {
      std::array<State<Full>, kLanes<T>> runs;
      std::array<T, kLanes<T>> counts;
      for (size_t lane = 0; lane < kLanes<T>; ++lane) {
        const Range run{arrays.offsets[std::min(first + lane, segments.end)],
                        arrays.offsets[std::min(first + lane + 1, segments.end)]};
        runs[lane] = run_state(arrays, run);
        counts[lane] = static_cast<T>(static_cast<int64_t>(run.size()));
      }
      Result::emit_segments(arrays, first, std::min(kLanes<T>, segments.end - first),
                            merge_lanes(runs), hn::LoadU(Full(), counts.data()));
    }
  }
};

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
