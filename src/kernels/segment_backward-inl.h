// The backward kernels of segment.h, for any reducer R. A part of segment-inl.h.
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "kernels/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

template <template <class> class R, class T>
class Backward {
  using Arrays = const SegmentArrays<T>&;
  using Full = hn::ScalableTag<T>;
  static constexpr ReducerTraits kTraits = R<Full>::kTraits;

  static constexpr size_t kAhead = 8;

 public:
  static void spread(Arrays arrays, size_t segment, Range entries, T* out, bool stream) {
    if (arrays.values.width == 1) return spread_runs(arrays, segment, entries, out);
    with_width(arrays, [&](auto width) HWY_ATTR {
      spread_in_order(arrays, segment, entries, out, stream, width);
    });
    if (stream) hwy::FlushStream();
  }

  static void spread_by_id(Arrays arrays, ops::Indices ids, Range entries, T* out, bool stream) {
    Internals::visit(ids, [&](const auto* list) HWY_ATTR {
      if (arrays.values.width == 1) return spread_scalars(arrays, list, entries, out);
      with_width(arrays, [&](auto width)
                             HWY_ATTR { spread_rows(arrays, list, entries, out, stream, width); });
    });
    if (stream) hwy::FlushStream();
  }

  static void spread_slots(Arrays arrays, size_t segment, T* out) {
    const size_t width = arrays.values.width;
    for (size_t slot = arrays.offsets[segment]; slot < arrays.offsets[segment + 1];
         ++slot, out += width) {
      const Sources sources =
          sources_of(arrays, segment, arrays.row(slot), arrays.position(slot), width);
      for_each_vector<T>(0, width, [=](auto d, size_t column) HWY_ATTR {
        hn::StoreU(gradient_at(d, sources, column), d, out + column);
      });
    }
  }

  static void sum_gradients(Arrays arrays, const RowSlots& lists, std::span<const uint64_t> offsets,
                            size_t readable, T* sums) {
    const size_t width = arrays.values.width;
    constexpr size_t kVectors = kLanes<T> == 1 ? 1 : 4;
    size_t fetched = offsets.front();
    for (size_t i = 0; i + 1 < offsets.size(); ++i, sums += width) {
      const Range slots{offsets[i], offsets[i + 1]};
      // Most rows have one or two slots, so the look ahead runs on into the next rows.
      for (const size_t end = std::min(slots.end + kAhead, readable); fetched < end; ++fetched)
        prefetch_row(arrays.gradient + lists.segment_of_slot[lists.slots[fetched]] * width, width);
      size_t column = 0;
      for (; column + kVectors * kLanes<T> <= width; column += kVectors * kLanes<T>)
        sum_tile<kVectors>(Full(), arrays, lists, slots, column, sums);
      for_each_vector<T>(column, width, [&](auto d, size_t at) HWY_ATTR {
        sum_tile<1>(d, arrays, lists, slots, at, sums);
      });
    }
  }

  static void weight_gradients(Arrays arrays, size_t segment, Range slots, T* out) {
    const size_t width = arrays.values.width;
    if (width == 1 && arrays.rows == nullptr) {
      const hn::ScalableTag<T> d;
      // While there is room, whole vectors run past a segment's end, for the next to overwrite.
      for (size_t at = slots.begin; at + kLanes<T> <= slots.end; slots.begin = at) {
        while (arrays.offsets[segment + 1] <= at) ++segment;
        hn::StoreU(
            hn::Mul(hn::LoadU(d, arrays.values.data + at), hn::Set(d, arrays.gradient[segment])), d,
            out + at);
        at = std::min<size_t>(at + kLanes<T>, arrays.offsets[segment + 1]);
      }
    }
    for (size_t slot = slots.begin; slot < slots.end; ++slot) {
      while (arrays.offsets[segment + 1] <= slot) ++segment;
      if (slot + kAhead < slots.end)
        prefetch_row(arrays.values.data + arrays.row(slot + kAhead) * width, width);
      out[arrays.position(slot)] = dot(arrays.values.data + arrays.row(slot) * width,
                                       arrays.gradient + segment * width, width);
    }
  }

  static void weight_gradients_by_id(Arrays arrays, ops::Indices ids, Range entries, T* out) {
    Internals::visit(ids, [=, width = arrays.values.width, values = arrays.values.data,
                           gradient = arrays.gradient](const auto* list) HWY_ATTR {
      if (width == 1) {
        for (size_t entry = entries.begin; entry < entries.end; ++entry)
          out[entry] = values[entry] * gradient[list[entry]];
        return;
      }
      for (size_t entry = entries.begin; entry < entries.end; ++entry) {
        if (entry + kAhead < entries.end)
          prefetch_row(gradient + list[entry + kAhead] * width, width);
        out[entry] = dot(values + entry * width, gradient + list[entry] * width, width);
      }
    });
  }

 private:
  static HWY_INLINE T dot(const T* x, const T* y, size_t width) {
    const hn::ScalableTag<T> d;
    T total = 0;
    size_t column = 0;
    if (width >= kLanes<T>) {
      auto sum = hn::Zero(d);
      for (; column + kLanes<T> <= width; column += kLanes<T>)
        sum = hn::MulAdd(hn::LoadU(d, x + column), hn::LoadU(d, y + column), sum);
      total = hn::GetLane(hn::SumOfLanes(d, sum));
    }
    for (; column < width; ++column) total += x[column] * y[column];
    return total;
  }

  // Where one entry's Term comes from. The pointers are to the start of a row.
  struct Sources {
    const T* gradient;
    const T* value;
    const T* saved;
    size_t width;
    size_t position;
    T weight;
  };

  static HWY_INLINE Sources sources_of(Arrays arrays, size_t segment, size_t row, size_t position,
                                       size_t width) {
    return {arrays.gradient + segment * width,
            arrays.values.data + row * width,
            arrays.saved + segment * kTraits.saved_width(width),
            width,
            position,
            kTraits.weighted ? arrays.weights[position] : 1};
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> gradient_at(D d, const Sources& from, size_t column) {
    const auto none = hn::Zero(d);
    Term<D> term{hn::LoadU(d, from.gradient + column),
                 none,
                 position_bits(d, from.position),
                 none,
                 {none, none}};
    if (kTraits.reads_values) term.value = hn::LoadU(d, from.value + column);
    if (kTraits.saved_fields > 1) term.state.a = hn::LoadU(d, from.saved + column);
    if (kTraits.saved_fields > 0)
      term.state.b = hn::LoadU(d, from.saved + (kTraits.saved_fields - 1) * from.width + column);
    if (kTraits.counts) term.count = hn::Set(d, from.saved[kTraits.saved_fields * from.width]);
    return kTraits.weighted ? hn::Mul(R<D>::gradient(term), hn::Set(d, from.weight))
                            : R<D>::gradient(term);
  }

  template <size_t kVectors, class D>
  static HWY_INLINE void sum_tile(D d, Arrays arrays, const RowSlots& lists, Range places,
                                  size_t column, T* sum) {
    const size_t row = kTraits.reads_values ? arrays.row(lists.slots[places.begin]) : 0;
    std::array<hn::Vec<D>, kVectors> totals;
    totals.fill(hn::Zero(d));
    for (size_t place = places.begin; place < places.end; ++place) {
      const uint32_t slot = lists.slots[place];
      const Sources sources = sources_of(arrays, lists.segment_of_slot[slot], row,
                                         arrays.position(slot), arrays.values.width);
#pragma GCC unroll 4
      for (size_t i = 0; i < kVectors; ++i)
        totals[i] = hn::Add(totals[i], gradient_at(d, sources, column + i * hn::Lanes(d)));
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectors; ++i) hn::StoreU(totals[i], d, sum + column + i * hn::Lanes(d));
  }

  // Only the cheapest gradients gain from a known width.
  template <class Visit>
  static HWY_INLINE void with_width(Arrays arrays, const Visit& visit) {
    if constexpr (kTraits.saved_fields == 0) {
      with_known_width<T>(arrays.values.width, visit);
    } else {
      visit(arrays.values.width);
    }
  }

  // Gives put(vector, column) the leading columns, four vectors at a time, as long as their largest
  // values are finite. Returns the first column that it has not done.
  template <class Put>
  static HWY_INLINE size_t put_exponentials(const Sources& from, const Put& put) {
    constexpr size_t kVectors = 4;
    const Full d;
    size_t column = 0;
    for (; column + kVectors * kLanes<T> <= from.width; column += kVectors * kLanes<T>) {
      const auto at = [&](const T* row, size_t i)
                          HWY_ATTR { return hn::LoadU(d, row + column + i * kLanes<T>); };
      std::array<hn::Vec<Full>, kVectors> terms;
      unrolled<kVectors>(
          [&](size_t i) HWY_ATTR { terms[i] = hn::Sub(at(from.saved, i), at(from.value, i)); });
      const auto total = hn::Add(hn::Add(terms[0], terms[1]), hn::Add(terms[2], terms[3]));
      if (!hn::AllTrue(d, hn::IsFinite(total))) break;
      terms = exps_of_minus(d, terms);
      unrolled<kVectors>([&](size_t i) HWY_ATTR {
        put(hn::Mul(terms[i], hn::Div(at(from.gradient, i), at(from.saved + from.width, i))),
            column + i * kLanes<T>);
      });
    }
    return column;
  }

  // With `stream`, the row is whole, aligned vectors.
  template <class Width>
  static HWY_INLINE void write_row(Sources from, T* HWY_RESTRICT row, bool stream, Width width) {
    from.width = width;
    const auto put = [=](hn::Vec<Full> value, size_t column) HWY_ATTR {
      stream ? hn::Stream(value, Full(), row + column) : hn::StoreU(value, Full(), row + column);
    };
    size_t column = 0;
    if constexpr (kTraits.exponential) column = put_exponentials(from, put);
    if (stream) {
      for (; column < width; column += kLanes<T>)
        hn::Stream(gradient_at(Full(), from, column), Full(), row + column);
      return;
    }
    for_each_vector<T>(column, width, [=](auto d, size_t at) HWY_ATTR {
      hn::StoreU(gradient_at(d, from, at), d, row + at);
    });
  }

  template <class Width>
  static HWY_NOINLINE void spread_in_order(const SegmentArrays<T> arrays, size_t segment,
                                           Range slots, T* out, bool stream, Width width) {
    stream = stream && width % kLanes<T> == 0;
    for (size_t slot = slots.begin; slot < slots.end; ++segment) {
      for (const size_t end = std::min<size_t>(arrays.offsets[segment + 1], slots.end); slot < end;
           ++slot) {
        const size_t entry = arrays.row(slot);
        if (kTraits.reads_values && slot + kAhead < arrays.values.rows)
          prefetch_row(arrays.values.data + arrays.row(slot + kAhead) * width, width);
        write_row(sources_of(arrays, segment, entry, entry, width), out + entry * width, stream,
                  width);
      }
    }
  }

  template <class Id, class Width>
  static HWY_NOINLINE void spread_rows(const SegmentArrays<T> arrays, const Id* ids, Range entries,
                                       T* out, bool stream, Width width) {
    const size_t distance = width * sizeof(T) > 64 ? kAhead : 4 * kAhead;
    const size_t saved_width = kTraits.saved_width(width);
    stream = stream && width % kLanes<T> == 0;
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      const auto ahead = static_cast<size_t>(ids[std::min(entry + distance, entries.end - 1)]);
      prefetch_row(arrays.gradient + ahead * width, width);
      prefetch_row(arrays.saved + ahead * saved_width, saved_width);
      write_row(sources_of(arrays, ids[entry], entry, entry, width), out + entry * width, stream,
                width);
    }
  }

  // At width 1 the lanes are entries. A block first copies out what each needs of its segment:
  // the gradient, and then the saved values.
  static constexpr size_t kBlock = 512;
  static constexpr size_t kSaved = kTraits.saved_width(1);
  using Block = std::array<std::array<T, kBlock + 4 * kLanes<T>>, 1 + kSaved>;

  static HWY_NOINLINE void write_block(const SegmentArrays<T> arrays, const Block& block,
                                       Range entries, T* out) {
    for_each_vector<T>(0, entries.size(), [&]<class D>(D d, size_t i) HWY_ATTR {
      const size_t entry = entries.begin + i;
      const auto none = hn::Zero(d);
      Term<D> term{hn::LoadU(d, &block[0][i]), none, position_run(d, entry), none, {none, none}};
      if (kTraits.reads_values) term.value = hn::LoadU(d, arrays.values.data + entry);
      if constexpr (kTraits.saved_fields > 1) term.state.a = hn::LoadU(d, &block[1][i]);
      if constexpr (kTraits.saved_fields > 0)
        term.state.b = hn::LoadU(d, &block[kTraits.saved_fields][i]);
      if constexpr (kTraits.counts) term.count = hn::LoadU(d, &block[kSaved][i]);
      const auto part = R<D>::gradient(term);
      hn::StoreU(kTraits.weighted ? hn::Mul(part, hn::LoadU(d, arrays.weights + entry)) : part, d,
                 out + entry);
    });
  }

  static HWY_INLINE T field_of(Arrays arrays, size_t segment, size_t field) {
    return field == 0 ? arrays.gradient[segment] : arrays.saved[segment * kSaved + field - 1];
  }

  static void spread_runs(const SegmentArrays<T> arrays, size_t segment, Range entries, T* out) {
    const Full d;
    Block block;
    for (size_t first = entries.begin; first < entries.end; first += kBlock) {
      const size_t count = std::min(kBlock, entries.end - first);
      for (size_t filled = 0; filled < count;) {
        while (arrays.offsets[segment + 1] <= first + filled) ++segment;
        const size_t end = std::min<size_t>(arrays.offsets[segment + 1] - first, count);
        // Most runs take one turn of this loop. What it writes too far, the next run overwrites.
        for (; filled < end; filled += 4 * kLanes<T>) {
          for (size_t field = 0; field <= kSaved; ++field) {
            const auto same = hn::Set(d, field_of(arrays, segment, field));
            for (size_t i = 0; i < 4; ++i)
              hn::StoreU(same, d, &block[field][filled + i * kLanes<T>]);
          }
        }
        filled = end;
      }
      write_block(arrays, block, {first, first + count}, out);
    }
  }

  template <class Id>
  static void spread_scalars(const SegmentArrays<T> arrays, const Id* ids, Range entries, T* out) {
    Block block;
    for (size_t first = entries.begin; first < entries.end; first += kBlock) {
      const size_t count = std::min(kBlock, entries.end - first);
      for (size_t i = 0; i < count; ++i) {
        for (size_t field = 0; field <= kSaved; ++field)
          block[field][i] = field_of(arrays, ids[first + i], field);
      }
      write_block(arrays, block, {first, first + count}, out);
    }
  }
};

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
