// The forward kernels of segment.h, for any reducer R. A part of segment-inl.h.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "kernels/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <template <class> class R, class T>
class Forward {
  using Arrays = const SegmentArrays<T>&;
  using Full = hn::ScalableTag<T>;
  using One = hn::CappedTag<T, 1>;
  static constexpr ReducerTraits kTraits = R<One>::kTraits;
  static constexpr size_t kFields = kTraits.saved_fields > 0 ? 2 : 1;

  static constexpr auto kLaneNumbers = [] {
    std::array<T, 4 * kLanes<T>> numbers{};
    std::iota(numbers.begin(), numbers.end(), T{0});
    return numbers;
  }();

 public:
  static constexpr size_t kScatterWidth = kFields + (kTraits.counts ? 1 : 0);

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
      emit(arrays, segment, column, state, count);
    });
  }

  static void reduce_in_place(Arrays arrays, const PlacedPart<T>& part) {
    const Range entries = part.entries;
    const Range segments = part.segments;
    const State<One> empty = R<One>::identity();
    const size_t width = arrays.values.width;
    std::fill_n(arrays.out + segments.begin * width, segments.size() * width, hn::GetLane(empty.a));
    for (size_t segment = segments.begin; kFields > 1 && segment < segments.end; ++segment)
      std::fill_n(fields_of(arrays, segment, width)[1], width, hn::GetLane(empty.b));
    std::array<PlacedEntry, kPlacedBlock + kPlacedAhead> placed{};
    const bool owns_all = part.has_all_segments;
    for (size_t first = entries.begin; first < entries.end; first += kPlacedBlock) {
      const size_t end = std::min(first + kPlacedBlock, entries.end);
      size_t count = 0;
      Internals::visit(part.ids, [&](const auto* list) HWY_ATTR {
        for (size_t i = first; owns_all && i < end; ++i)
          placed[i - first] = {static_cast<uint32_t>(i), static_cast<uint32_t>(list[i])};
        for (size_t i = first; !owns_all && i < end; ++i) {
          placed[count] = {static_cast<uint32_t>(i), static_cast<uint32_t>(list[i])};
          count += static_cast<size_t>(list[i]) - segments.begin < segments.size() ? 1 : 0;
        }
      });
      const auto add = [&](auto known) HWY_ATTR {
        owns_all ? add_placed<false>(arrays, {placed.data(), end - first}, known)
                 : add_placed<true>(arrays, {placed.data(), count}, known);
      };
      if constexpr (kFields == 1) {
        with_known_width<T>(width, add);
      } else {
        add(width);
      }
      carry_long_segments(arrays, part, first == entries.begin, end == entries.end);
    }
  }

  static void finish_in_place(Arrays given, Range segments, std::span<const SegmentArrays<T>> later,
                              const uint32_t* counts) {
    const SegmentArrays<T> arrays = given;
    const size_t width = arrays.values.width;
    for (size_t segment = segments.begin; segment < segments.end; ++segment) {
      for_each_vector<T>(0, width, [&]<class D>(D d, size_t column) HWY_ATTR {
        State<D> state = state_at(d, fields_of(arrays, segment, width), column);
        for (const SegmentArrays<T>& other : later)
          state = R<D>::merge(state, state_at(d, fields_of(other, segment, width), column));
        emit(arrays, segment, column, state, counts[segment]);
      });
    }
  }

  static void scatter(Arrays arrays, ops::Indices ids, Range entries, size_t segments, T* states) {
    for (size_t segment = 0; segment < segments; ++segment) {
      put(R<One>::identity(), states + segment * kScatterWidth);
      if (kTraits.counts) states[segment * kScatterWidth + kFields] = 0;
    }
    Internals::visit(
        ids, [&](const auto* list) HWY_ATTR { scatter_list(arrays, list, entries, states); });
  }

  static void fold_scattered(Arrays arrays, Range segments, size_t all_segments, const T* states,
                             size_t slices) {
    for_each_vector<T>(segments.begin, segments.end, [&]<class D>(D d, size_t first) HWY_ATTR {
      State<D> state = R<D>::identity();
      auto count = hn::Zero(d);
      for (size_t slice = 0; slice < slices; ++slice) {
        const T* held = states + (slice * all_segments + first) * kScatterWidth;
        State<D> other = R<D>::identity();
        other.a = load_strided(d, held);
        if (kFields > 1) other.b = load_strided(d, held + 1);
        if (kTraits.counts) count = hn::Add(count, load_strided(d, held + kFields));
        state = R<D>::merge(state, other);
      }
      emit_segments(arrays, first, hn::Lanes(d), state, count);
    });
  }

 private:
  struct PlacedEntry {
    uint32_t position;
    uint32_t segment;
  };
  static constexpr size_t kPlacedBlock = 2048;
  static constexpr size_t kPlacedAhead = 16;

  // The list may be read kPlacedAhead past its end. The processor itself fetches rows with no gaps.
  template <bool kHasGaps, class Width>
  static HWY_NOINLINE void add_placed(const SegmentArrays<T> arrays,
                                      std::span<const PlacedEntry> entries, Width width) {
    const size_t distance = width * sizeof(T) > 64 ? kPlacedAhead / 2 : kPlacedAhead;
    for (const PlacedEntry& entry : entries) {
      const PlacedEntry ahead = (&entry)[distance];
      if (kHasGaps) prefetch_row(arrays.values.data + ahead.position * width, width);
      for (size_t field = 0; field < kFields; ++field)
        prefetch_row(fields_of(arrays, ahead.segment, width)[field], width);
      const size_t position = entry.position;
      const std::array<T*, 2> fields = fields_of(arrays, entry.segment, width);
      const T* row = arrays.values.data + position * width;
      const T weight = kTraits.weighted ? arrays.weights[position] : 1;
      for_each_vector<T>(0, width, [=]<class D>(D d, size_t column) HWY_ATTR {
        const auto value = hn::LoadU(d, row + column);
        const State<D> state =
            R<D>::add(state_at(d, fields, column),
                      kTraits.weighted ? hn::Mul(value, hn::Set(d, weight)) : value,
                      position_bits(d, position));
        put_state(state, fields, column);
      });
    }
  }

  // Moves each long segment's state to its total, or after the last block the other way.
  static void carry_long_segments(Arrays arrays, const PlacedPart<T>& part, bool is_first,
                                  bool is_last) {
    const size_t width = arrays.values.width;
    for (size_t i = 0; i < part.long_segments.size(); ++i) {
      if (part.long_segments[i] - part.segments.begin >= part.segments.size()) continue;
      const std::array<T*, 2> own = fields_of(arrays, part.long_segments[i], width);
      T* total = part.totals + i * kStateFields * width;
      const std::array<T*, 2> carried{total, total + (kFields - 1) * width};
      for_each_vector<T>(0, width, [&]<class D>(D d, size_t column) HWY_ATTR {
        const State<D> empty = R<D>::identity();
        const State<D> sum =
            R<D>::merge(is_first ? empty : state_at(d, carried, column), state_at(d, own, column));
        put_state(sum, carried, column);
        put_state(is_last ? sum : empty, own, column);
      });
    }
  }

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
        emit(arrays, segment, column, state, slots.size());
      });
    }
  }

  // Where a segment's state lies when it is worked on in place.
  static HWY_INLINE std::array<T*, 2> fields_of(Arrays arrays, size_t segment, size_t width) {
    T* first = arrays.out + segment * width;
    if (kFields == 1) return {first, first};
    return {first, arrays.saved + segment * kTraits.saved_width(width) +
                       (kTraits.saved_fields - 1) * width};
  }

  template <class D>
  static HWY_INLINE State<D> state_at(D d, std::array<T*, 2> fields, size_t column) {
    return {hn::LoadU(d, fields[0] + column), hn::LoadU(d, fields[1] + column)};
  }

  template <class D>
  static HWY_INLINE void put_state(State<D> state, std::array<T*, 2> fields, size_t column) {
    hn::StoreU(state.a, D(), fields[0] + column);
    if (kFields > 1) hn::StoreU(state.b, D(), fields[1] + column);
  }

  // Writes one segment's result in some columns.
  template <class D>
  static HWY_INLINE void emit(Arrays arrays, size_t segment, size_t column, State<D> state,
                              size_t count) {
    const D d;
    const size_t width = arrays.values.width;
    hn::StoreU(R<D>::finish(state, hn::Set(d, static_cast<T>(count))), d,
               arrays.out + segment * width + column);
    if (arrays.saved == nullptr) return;
    T* saved = arrays.saved + segment * kTraits.saved_width(width);
    if (kTraits.saved_fields > 1) hn::StoreU(state.a, d, saved + column);
    if (kTraits.saved_fields > 0)
      hn::StoreU(state.b, d, saved + (kTraits.saved_fields - 1) * width + column);
    if (kTraits.counts) saved[kTraits.saved_fields * width] = static_cast<T>(count);
  }

  // At width 1, writes a result from each of the first `segments` lanes.
  template <class D>
  static HWY_INLINE void emit_segments(Arrays arrays, size_t first, size_t segments, State<D> state,
                                       hn::Vec<D> count) {
    const auto write = [&](hn::Vec<D> v, T* to, size_t stride) HWY_ATTR {
      if (stride == 1 && segments == hn::Lanes(D())) return hn::StoreU(v, D(), to);
      std::array<T, kLanes<T>> lanes;
      hn::StoreU(v, D(), lanes.data());
      for (size_t lane = 0; lane < segments; ++lane) to[lane * stride] = lanes[lane];
    };
    write(R<D>::finish(state, count), arrays.out + first, 1);
    if (arrays.saved == nullptr) return;
    constexpr size_t kStride = kTraits.saved_width(1);
    T* saved = arrays.saved + first * kStride;
    if (kTraits.saved_fields > 1) write(state.a, saved, kStride);
    if (kTraits.saved_fields > 0) write(state.b, saved + kTraits.saved_fields - 1, kStride);
    if (kTraits.counts) write(count, saved + kTraits.saved_fields, kStride);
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
        emit(arrays, segment, at, states[i], slots.size());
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
      emit_segments(arrays, first, std::min(kLanes<T>, segments.end - first), merge_lanes(runs),
                    hn::LoadU(Full(), counts.data()));
    }
  }

  static HWY_INLINE void put(State<One> state, T* fields) {
    hn::StoreU(state.a, One(), fields);
    if (kFields > 1) hn::StoreU(state.b, One(), fields + 1);
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> load_strided(D d, const T* first) {
    if (kScatterWidth == 1) return hn::LoadU(d, first);
    std::array<T, kLanes<T>> lanes;
    for (size_t lane = 0; lane < hn::Lanes(d); ++lane) lanes[lane] = first[lane * kScatterWidth];
    return hn::LoadU(d, lanes.data());
  }

  static HWY_INLINE void scatter_one(Arrays arrays, size_t entry, T* fields) {
    const One d;
    const T value = arrays.values.data[entry] * (kTraits.weighted ? arrays.weights[entry] : 1);
    const State<One> state{hn::LoadU(d, fields),
                           kFields > 1 ? hn::LoadU(d, fields + 1) : hn::Zero(d)};
    put(R<One>::add(state, hn::Set(d, value), position_bits(d, entry)), fields);
  }

  // Copies out the states of a block of entries, adds to them as vectors, and puts them back. A
  // state that has changed meanwhile, since its id came twice, is done again by itself.
  static constexpr size_t kBlock = 128;

  template <class Id>
  static HWY_INLINE void scatter_block(Arrays arrays, const Id* ids, size_t first, T* states) {
    const Full d;
    constexpr size_t kBytes = 2 * sizeof(T);
    std::array<T, 2 * kBlock> before;
    std::array<T, 2 * kBlock> after;
    for (size_t i = 0; i < kBlock; ++i)
      std::memcpy(&before[2 * i], states + ids[first + i] * kScatterWidth, kBytes);
    for (size_t i = 0; i < kBlock; i += kLanes<T>) {
      State<Full> state;
      hn::LoadInterleaved2(d, &before[2 * i], state.a, state.b);
      state = R<Full>::add(state, hn::LoadU(d, arrays.values.data + first + i),
                           position_run(d, first + i));
      hn::StoreInterleaved2(state.a, state.b, d, &after[2 * i]);
    }
    for (size_t i = 0; i < kBlock; ++i) {
      T* fields = states + ids[first + i] * kScatterWidth;
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what must be the same
      if (HWY_LIKELY(std::memcmp(fields, &before[2 * i], kBytes) == 0)) {
        std::memcpy(fields, &after[2 * i], kBytes);
      } else {
        scatter_one(arrays, first + i, fields);
      }
      if (kTraits.counts) fields[kFields] += 1;
    }
  }

  template <class Id>
  static void scatter_list(const SegmentArrays<T> arrays, const Id* ids, Range entries,
                           T* HWY_RESTRICT states) {
    size_t entry = entries.begin;
    if constexpr (kFields > 1 && !kTraits.weighted && kLanes < T >> 1) {
      for (; entry + kBlock <= entries.end; entry += kBlock)
        scatter_block(arrays, ids, entry, states);
    }
    for (; entry < entries.end; ++entry) {
      T* fields = states + static_cast<size_t>(ids[entry]) * kScatterWidth;
      scatter_one(arrays, entry, fields);
      if (kTraits.counts) fields[kFields] += 1;
    }
  }
};

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
