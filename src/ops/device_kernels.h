// Segment reductions on a device. A batch is a run of slots, whose rows lie together in slot order.
// It is cut into stretches, each within one segment. Neighbouring items take neighbouring columns.
#pragma once

#include "device/device.h"
#include "kernels/scalar_reducers.h"

namespace gradfold::on_device {

struct Stretch {
  uint32_t begin;  // slots of the batch
  uint32_t end;
  uint32_t segment;  // counted from the batch's first
};

template <class T>
struct SlotBatch {
  using Tag = kernels::scalar::hn::Tag<T>;
  using State = kernels::scalar::State<Tag>;

  ops::Reducer reducer;
  size_t width;
  size_t first_slot;
  size_t stretch_count;
  const Stretch* stretches;
  const T* values;            // (slots, width), or null if they are not read
  const T* weights;           // by slot, or null
  const uint32_t* positions;  // each slot's entry, or null if that is the slot

  constexpr T position(size_t slot) const {
    return kernels::scalar::position_bits(
        Tag(), positions != nullptr ? positions[slot] : first_slot + slot);
  }

  // Calls visit(definition, stretch, column, index of that pair) for this item's part.
  template <class Item, class Visit>
  GRADFOLD_DEVICE void for_each_cell(const Item& item, const Visit& visit) const {
    const size_t step = item.groups() * item.lanes();
    const size_t first = item.group() * item.lanes() + item.lane();
    kernels::scalar::visit_reducer<T>(reducer, [&](auto definition) {
      for (size_t index = first; index < stretch_count * width; index += step)
        visit(definition, stretches[index / width], index % width, index);
    });
  }
};

// Each stretch's result as if it were a whole segment, and its state.
template <class T>
struct ReduceKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "reduce floats" : "reduce doubles";
  using State = typename SlotBatch<T>::State;

  T* results;     // (stretches, width)
  State* states;  // likewise, or null

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    this->for_each_cell(item, [&](auto reducer, Stretch stretch, size_t column, size_t index) {
      State state = reducer.identity();
      for (size_t slot = stretch.begin; slot < stretch.end; ++slot) {
        const T weight = this->weights != nullptr ? this->weights[slot] : 1;
        state = reducer.add(state, this->values[slot * this->width + column] * weight,
                            this->position(slot));
      }
      results[index] = reducer.finish(state, static_cast<T>(stretch.end - stretch.begin));
      if (states != nullptr) states[index] = state;
    });
  }
};

// Each slot's gradient.
template <class T>
struct SpreadKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "spread floats" : "spread doubles";

  const T* gradient;  // (segments, width)
  const T* saved;     // (segments, saved_width): the saved fields in turn, then the count
  size_t saved_fields;
  size_t saved_width;
  T* out;  // (slots, width)

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const size_t width = this->width;
    this->for_each_cell(item, [&](auto reducer, Stretch stretch, size_t column, size_t) {
      const T* kept = saved + stretch.segment * saved_width;
      kernels::scalar::Term<typename SlotBatch<T>::Tag> term{};
      term.gradient = gradient[stretch.segment * width + column];
      if (saved_fields == 2) term.state.a = kept[column];
      if (saved_fields >= 1) term.state.b = kept[(saved_fields - 1) * width + column];
      if (saved_width > saved_fields * width) term.count = kept[saved_width - 1];
      for (size_t slot = stretch.begin; slot < stretch.end; ++slot) {
        if (this->values != nullptr) term.value = this->values[slot * width + column];
        term.position = this->position(slot);
        out[slot * width + column] =
            reducer.gradient(term) * (this->weights != nullptr ? this->weights[slot] : 1);
      }
    });
  }
};

// Each slot's row, dotted with its segment's gradient. Stretches are one slot long.
template <class T>
struct WeightKernel : SlotBatch<T> {
  static constexpr const char* kName = sizeof(T) == 4 ? "weigh floats" : "weigh doubles";

  const T* gradient;
  T* out;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const size_t width = this->width;
    for_own_items(item, this->stretch_count, [&](size_t index) {
      const Stretch stretch = this->stretches[index];
      if (stretch.begin == stretch.end) return;
      T sum = 0;
      for (size_t column = 0; column < width; ++column)
        sum += this->values[stretch.begin * width + column] *
               gradient[stretch.segment * width + column];
      out[stretch.begin] = sum;
    });
  }
};

}  // namespace gradfold::on_device
