// Segment reductions on a device. Slots are cut into stretches, each within one segment.
// Neighbouring items take neighbouring columns, 16 bytes each where the arrays allow it. No result
// depends on how many items there are.
#pragma once

#include "device/device.h"
#include "kernels/scalar_reducers.h"

namespace gradfold::on_device {

// A stretch of more slots than this is reduced in tiles of this many, whose states are then merged.
inline constexpr size_t kTileSlots = 256;

template <class T, size_t kCount>
struct alignas(kCount * sizeof(T)) Pack {
  static constexpr size_t kSize = kCount;

  T at[kCount];

  static constexpr Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  constexpr void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
};

template <class T>
struct SlotBatch {
  using Tag = kernels::scalar::hn::Tag<T>;
  using State = kernels::scalar::State<Tag>;
  static constexpr size_t kPackValues = 16 / sizeof(T);
  static constexpr size_t kSlotsAhead = 4;  // that an item loads before it uses the first

  ops::Reducer reducer;
  size_t width;
  bool is_packed;  // whether every row of every array starts at a multiple of 16 bytes
  size_t first_slot;
  size_t slots;
  size_t stretches;
  const uint64_t* offsets;    // each stretch's first slot, and then `slots`
  const uint32_t* segments;   // by stretch; null if that is its number
  const T* values;            // (rows, width), or null if they are not read
  const uint32_t* rows;       // by slot; null if that is the slot
  const T* weights;           // by slot, or null
  const uint32_t* positions;  // each slot's entry, or null if that is the slot

  constexpr size_t packs() const { return is_packed ? width / kPackValues : width; }
  constexpr const T* row_of(size_t slot) const {
    return values + (rows != nullptr ? rows[slot] : slot) * width;
  }
  constexpr T weight(size_t slot) const { return weights != nullptr ? weights[slot] : 1; }
  constexpr size_t segment_of(size_t stretch) const {
    return segments != nullptr ? segments[stretch] : stretch;
  }
  constexpr T position(size_t slot) const {
    return kernels::scalar::position_bits(
        Tag(), positions != nullptr ? positions[slot] : first_slot + slot);
  }

  // The stretch that holds the slot, which is not before `low`.
  constexpr size_t stretch_of(size_t slot, size_t low = 0) const {
    if (offsets[low + 1] > slot) return low;
    for (size_t high = stretches; high - low > 1;) {
      const size_t middle = (low + high) / 2;
      (offsets[middle] <= slot ? low : high) = middle;
    }
    return low;
  }

  // Calls visit(definition, an empty pack, index, first column) for this item's part of `count`
  // things, each of which has every column.
  template <class Item, class Visit>
  GRADFOLD_DEVICE void for_each_pack(const Item& item, size_t count, const Visit& visit) const {
    const size_t step = item.groups() * item.lanes();
    const size_t first = item.group() * item.lanes() + item.lane();
    const size_t each = packs();
    const auto run = [&](auto definition, auto pack) {
      for (size_t index = first; index < count * each; index += step)
        visit(definition, pack, index / each, index % each * pack.kSize);
    };
    kernels::scalar::visit_reducer<T>(reducer, [&](auto definition) {
      is_packed ? run(definition, Pack<T, kPackValues>{}) : run(definition, Pack<T, 1>{});
    });
  }
};

// Reduces each stretch as if it were a whole segment. If any is long, a first launch must find the
// states of its tiles. A tile meets a long stretch only at its own first slot or at its last.
template <class T>
struct ReduceKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "reduce floats" : "reduce doubles";
  using State = typename SlotBatch<T>::State;
  using SlotBatch<T>::offsets;
  using SlotBatch<T>::width;

  T* results;               // (stretches, width)
  State* states = nullptr;  // likewise, or null
  T* saved = nullptr;       // (stretches, the traits' saved width), or null
  State* tiles = nullptr;   // (tiles, 2, width); null if no stretch is long
  bool is_of_tiles = false;

  constexpr size_t count() const {
    return is_of_tiles ? 2 * ((this->slots + kTileSlots - 1) / kTileSlots) : this->stretches;
  }

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    this->for_each_pack(item, count(), [&](auto reducer, auto pack, size_t index, size_t column) {
      State own[pack.kSize];
      for (State& state : own) state = reducer.identity();
      const Range slots = is_of_tiles ? slots_of_tile(index) : slots_of(index);
      const bool is_long = slots.size() > kTileSlots;
      add_slots(reducer, pack, is_long ? Range{} : slots, column, own);
      for (size_t tile = slots.begin / kTileSlots; is_long && tile * kTileSlots < slots.end;
           ++tile) {
        const State* found = tiles + (2 * tile + (slots.begin > tile * kTileSlots ? 1 : 0)) * width;
        for (size_t i = 0; i < pack.kSize; ++i) own[i] = reducer.merge(own[i], found[column + i]);
      }
      State* kept = !is_of_tiles ? states : slots.size() > 0 ? tiles : nullptr;
      for (size_t i = 0; i < pack.kSize && kept != nullptr; ++i)
        kept[index * width + column + i] = own[i];
      if (!is_of_tiles) finish(reducer, pack, own, index, column);
    });
  }

  constexpr Range slots_of(size_t stretch) const {
    return {offsets[stretch], offsets[stretch + 1]};
  }

  // The slots that a long stretch has at the start of a tile or, for an odd `index`, after that.
  constexpr Range slots_of_tile(size_t index) const {
    const size_t begin = index / 2 * kTileSlots;
    const size_t end = begin + kTileSlots < this->slots ? begin + kTileSlots : this->slots;
    const Range met = slots_of(this->stretch_of(index % 2 == 0 ? begin : end - 1));
    if (met.size() <= kTileSlots || (index % 2 == 1 && met.begin <= begin)) return {};
    return {met.begin > begin ? met.begin : begin, met.end < end ? met.end : end};
  }

  template <class Reducer, class Values>
  constexpr void add_slots(Reducer reducer, Values /*empty*/, Range slots, size_t column,
                           State* own) const {
    constexpr size_t kAhead = SlotBatch<T>::kSlotsAhead;
    for (size_t first = slots.begin; first < slots.end; first += kAhead) {
      Values loaded[kAhead] = {};
      GRADFOLD_UNROLL
      for (size_t ahead = 0; ahead < kAhead; ++ahead) {
        if (first + ahead < slots.end)
          loaded[ahead] = Values::load(this->row_of(first + ahead) + column);
      }
      GRADFOLD_UNROLL
      for (size_t ahead = 0; ahead < kAhead; ++ahead) {
        if (first + ahead >= slots.end) continue;
        const T weight = this->weight(first + ahead);
        const T position = this->position(first + ahead);
        GRADFOLD_UNROLL
        for (size_t i = 0; i < Values::kSize; ++i)
          own[i] = reducer.add(own[i], loaded[ahead].at[i] * weight, position);
      }
    }
  }

  template <class Reducer, class Values>
  constexpr void finish(Reducer reducer, Values result, const State* own, size_t stretch,
                        size_t column) const {
    constexpr kernels::ReducerTraits kTraits = Reducer::kTraits;
    const auto count = static_cast<T>(slots_of(stretch).size());
    GRADFOLD_UNROLL
    for (size_t i = 0; i < Values::kSize; ++i) result.at[i] = reducer.finish(own[i], count);
    result.store(results + stretch * width + column);
    if (saved == nullptr) return;
    T* kept = saved + stretch * kTraits.saved_width(width);
    GRADFOLD_UNROLL
    for (size_t i = 0; i < Values::kSize; ++i) {
      if (kTraits.saved_fields == 2) kept[column + i] = own[i].a;
      if (kTraits.saved_fields >= 1)
        kept[(kTraits.saved_fields - 1) * width + column + i] = own[i].b;
    }
    if (kTraits.counts && column == 0) kept[kTraits.saved_fields * width] = count;
  }
};

// Each slot's gradient. An item takes a run of slots, so long stretches hold nothing up.
template <class T>
struct SpreadKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "spread floats" : "spread doubles";
  static constexpr size_t kRunSlots = 32;

  const T* gradient;         // (segments, width)
  const T* saved;            // (segments, saved width): the saved fields in turn, then the count
  T* out;                    // (rows, width)
  const uint32_t* out_rows;  // by slot; null if that is the slot

  constexpr size_t count() const { return (this->slots + kRunSlots - 1) / kRunSlots; }

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    this->for_each_pack(item, count(), [&](auto reducer, auto pack, size_t run, size_t column) {
      const size_t end = (run + 1) * kRunSlots < this->slots ? (run + 1) * kRunSlots : this->slots;
      for (size_t slot = run * kRunSlots, stretch = 0; slot < end; ++stretch) {
        stretch = this->stretch_of(slot, stretch);
        const size_t stop = this->offsets[stretch + 1] < end ? this->offsets[stretch + 1] : end;
        spread(reducer, pack, this->segment_of(stretch), {slot, stop}, column);
        slot = stop;
      }
    });
  }

  template <class Reducer, class Values>
  constexpr void spread(Reducer reducer, Values result, size_t segment, Range slots,
                        size_t column) const {
    constexpr kernels::ReducerTraits kTraits = Reducer::kTraits;
    const size_t width = this->width;
    const T* kept = saved + segment * kTraits.saved_width(width);
    const Values given = Values::load(gradient + segment * width + column);
    kernels::scalar::Term<typename SlotBatch<T>::Tag> terms[Values::kSize] = {};
    GRADFOLD_UNROLL
    for (size_t i = 0; i < Values::kSize; ++i) {
      terms[i].gradient = given.at[i];
      if (kTraits.saved_fields == 2) terms[i].state.a = kept[column + i];
      if (kTraits.saved_fields >= 1)
        terms[i].state.b = kept[(kTraits.saved_fields - 1) * width + column + i];
      if (kTraits.counts) terms[i].count = kept[kTraits.saved_fields * width];
    }
    for (size_t slot = slots.begin; slot < slots.end; ++slot) {
      if (kTraits.reads_values) result = Values::load(this->row_of(slot) + column);
      const T weight = kTraits.weighted ? this->weight(slot) : 1;
      const T position = this->position(slot);
      GRADFOLD_UNROLL
      for (size_t i = 0; i < Values::kSize; ++i) {
        terms[i].value = result.at[i];
        terms[i].position = position;
        result.at[i] = reducer.gradient(terms[i]) * weight;
      }
      result.store(out + (out_rows != nullptr ? out_rows[slot] : slot) * width + column);
    }
  }
};

// Each slot's row, dotted with its segment's gradient.
template <class T>
struct WeightKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "weigh floats" : "weigh doubles";

  const T* gradient;
  T* out;  // by slot

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, this->slots, [&](size_t slot) {
      const T* row = this->row_of(slot);
      const T* given = gradient + this->segment_of(this->stretch_of(slot)) * this->width;
      T sum = 0;
      for (size_t column = 0; column < this->width; ++column) sum += row[column] * given[column];
      out[slot] = sum;
    });
  }
};

// Each launches on `stream`, as LaunchShape has it, and does not wait.
template <class T>
void launch(Device& device, ReduceKernel<T> kernel, uintptr_t stream = 0) {
  for (const bool is_of_tiles : {true, false}) {
    kernel.is_of_tiles = is_of_tiles;
    if (is_of_tiles && kernel.tiles == nullptr) continue;
    device.launch(kernel, {device.groups_for(kernel.count() * kernel.packs()), 0, 0, stream});
  }
}

template <class T>
void launch(Device& device, const SpreadKernel<T>& kernel, uintptr_t stream = 0) {
  device.launch(kernel, {device.groups_for(kernel.count() * kernel.packs()), 0, 0, stream});
}

template <class T>
void launch(Device& device, const WeightKernel<T>& kernel, uintptr_t stream = 0) {
  device.launch(kernel, {device.groups_for(kernel.slots), 0, 0, stream});
}

}  // namespace gradfold::on_device
