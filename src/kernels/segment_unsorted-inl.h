// The forward kernels of segment.h for unsorted ids, for any reducer R. A part of segment-inl.h.
#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <template <class> class R, class T>
class Unsorted {
  using Arrays = const SegmentArrays<T>&;
  using Full = hn::ScalableTag<T>;
  using One = hn::CappedTag<T, 1>;
  using Result = Results<R, T>;
  static constexpr ReducerTraits kTraits = R<Full>::kTraits;
  static constexpr size_t kFields = kTraits.state_fields();

 public:
  static constexpr size_t kScatterWidth = kFields + (kTraits.counts ? 1 : 0);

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
        Result::emit(arrays, segment, column, state, counts[segment]);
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
      Result::emit_segments(arrays, first, hn::Lanes(d), state, count);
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
