#include "ops/device_segments.h"

#include <algorithm>
#include <array>

#include "core/buffer.h"
#include "device/job.h"
#include "device/plugins.h"
#include "ops/device_kernels.h"

namespace gradfold::ops {
namespace {

using on_device::kTileSlots;
using on_device::SlotBatch;

constexpr size_t kSlotBytes = size_t{64} << 20;
constexpr size_t kPadding = 10 * stream::detail::kAlignment;

template <class T>
Piece upload(const T* values, size_t count) {
  return {values, nullptr, values != nullptr ? count * sizeof(T) : 0};
}

template <class T>
Piece download(Buffer<T>& room, size_t count) {
  room.reset(count);
  return {nullptr, room.data(), count * sizeof(T)};
}

struct Batch {
  Range slots;
  Range segments;
  // By stretch, and counted from the batch's first. The first list ends with the number of slots.
  std::vector<uint64_t> offsets = {0};
  std::vector<uint32_t> owners = {};

  size_t stretches() const { return owners.size(); }
};

// Cuts the slots into batches, and brings each to the device with its rows gathered.
template <class T>
class SlotStream {
 public:
  // A pass moves these many bytes of its own for each slot and each stretch.
  struct Costs {
    size_t slot = 0;
    size_t stretch = 0;
    bool reads_values = true;
  };

  SlotStream(const DeviceSegments<T>& of, Costs costs)
      : of_(of), costs_(costs), job_(*device_of(of.context)) {
    const uint64_t* offsets = of.arrays.offsets;
    const size_t per_slot = costs.slot + (width() + 1) * sizeof(T) + sizeof(uint32_t);
    const size_t per_stretch = costs.stretch + sizeof(uint64_t) + sizeof(uint32_t);
    // A stretch is never cut by a batch, so the cap on memory changes no result.
    size_t longest = 0;
    for (size_t i = 0; i < of.segments; ++i)
      longest = std::max<size_t>(longest, offsets[i + 1] - offsets[i]);
    const size_t slots = offsets[of.segments];
    const size_t whole = slots * per_slot + (of.segments + slots / kTileSlots) * per_stretch;
    const size_t least = std::min(longest, kTileSlots) * per_slot + per_stretch;
    const size_t room =
        job_.open_slots(least + kPadding, std::min(kSlotBytes, whole) + kPadding) - kPadding;
    size_t used = room;
    for (size_t segment = 0; segment < of.segments; ++segment) {
      size_t slot = offsets[segment];
      do {
        const size_t end = std::min<size_t>(slot + kTileSlots, offsets[segment + 1]);
        const size_t cost = (end - slot) * per_slot + per_stretch;
        used += cost;
        if (used > room) {
          batches_.push_back({{slot, slot}, {segment, segment}});
          used = cost;
        }
        Batch& batch = batches_.back();
        batch.offsets.push_back(end - batch.slots.begin);
        batch.owners.push_back(static_cast<uint32_t>(segment - batch.segments.begin));
        batch.slots.end = slot = end;
        batch.segments.end = segment + 1;
      } while (slot < offsets[segment + 1]);
    }
  }

  size_t width() const { return of_.arrays.values.width; }

  // describe(batch, side) returns the pass's own pieces, and kernel_of(slots, where) its kernel.
  // `side` picks one of two sets of host buffers.
  template <class Describe, class KernelOf, class Arrived>
  void run(const Describe& describe, const KernelOf& kernel_of, const Arrived& arrived) {
    job_.stream(
        batches_.size(),
        [&](size_t index) {
          throw_if_cancelled(of_.context);
          std::vector<Piece> pieces = common_pieces(batches_[index], index % 2);
          for (const Piece& piece : describe(batches_[index], index % 2)) pieces.push_back(piece);
          return pieces;
        },
        [&](size_t index, void* const* where) {
          const Batch& batch = batches_[index];
          const SlotBatch<T> slots{of_.reducer,
                                   width(),
                                   width() % SlotBatch<T>::kPackValues == 0,
                                   batch.slots.begin,
                                   batch.slots.size(),
                                   batch.stretches(),
                                   static_cast<const uint64_t*>(where[0]),
                                   static_cast<const uint32_t*>(where[1]),
                                   static_cast<const T*>(where[2]),
                                   nullptr,
                                   static_cast<const T*>(where[3]),
                                   static_cast<const uint32_t*>(where[4])};
          on_device::launch(job_.device(), kernel_of(slots, where + 5));
        },
        [&](size_t index) { arrived(batches_[index], index % 2); });
  }

 private:
  // Rows `list[slots]` of `from`, or with no list rows `slots`, lying together.
  const T* gathered(const T* from, size_t width, const uint32_t* list, Range slots,
                    Buffer<T>& room) const {
    if (from == nullptr || list == nullptr)
      return from != nullptr ? from + slots.begin * width : nullptr;
    room.reset(slots.size() * width);
    for_each_slice(of_.context, slots.size(), 4096, [&](Range slice, size_t) {
      for (size_t i = slice.begin; i < slice.end; ++i)
        std::copy_n(from + list[slots.begin + i] * width, width, room.data() + i * width);
    });
    return room.data();
  }

  std::vector<Piece> common_pieces(const Batch& batch, size_t side) {
    const kernels::SegmentArrays<T>& arrays = of_.arrays;
    const size_t slots = batch.slots.size();
    const T* values = costs_.reads_values ? arrays.values.data : nullptr;
    return {
        upload(batch.offsets.data(), batch.offsets.size()),
        upload(batch.owners.data(), batch.stretches()),
        upload(gathered(values, width(), arrays.rows, batch.slots, values_[side]), slots * width()),
        upload(gathered(arrays.weights, 1, arrays.positions, batch.slots, weights_[side]), slots),
        upload(arrays.positions != nullptr ? arrays.positions + batch.slots.begin : nullptr,
               slots)};
  }

  const DeviceSegments<T>& of_;
  Costs costs_;
  DeviceJob job_;
  std::vector<Batch> batches_;
  std::array<Buffer<T>, 2> values_;
  std::array<Buffer<T>, 2> weights_;
};

}  // namespace

template <class T>
void DeviceSegments<T>::reduce() const {
  using State = typename SlotBatch<T>::State;
  const size_t width = arrays.values.width;
  const kernels::ReducerTraits traits = kernels::segment_kernels<T>(reducer)->traits;
  const size_t saved_width = traits.saved_width(width);
  std::array<Buffer<T>, 2> results;
  std::array<Buffer<State>, 2> states;
  std::vector<State> folded(width);  // a long segment's stretches so far
  const auto settle = [&](size_t segment, size_t first_slot, const T* result, const State* state) {
    const auto count = static_cast<T>(arrays.offsets[segment + 1] - arrays.offsets[segment]);
    const bool first = first_slot == arrays.offsets[segment];
    T* out = arrays.out + segment * width;
    if (first) {
      std::copy_n(state, width, folded.begin());
      std::copy_n(result, width, out);
    } else {
      kernels::scalar::visit_reducer<T>(reducer, [&](auto definition) {
        for (size_t column = 0; column < width; ++column) {
          folded[column] = definition.merge(folded[column], state[column]);
          out[column] = definition.finish(folded[column], count);
        }
      });
    }
    if (arrays.saved == nullptr) return;
    T* kept = arrays.saved + segment * saved_width;
    for (size_t column = 0; column < width && traits.saved_fields > 0; ++column) {
      kept[column] = folded[column].a;
      kept[(traits.saved_fields - 1) * width + column] = folded[column].b;
    }
    if (traits.counts) kept[saved_width - 1] = count;
  };
  SlotStream<T>(*this, {.stretch = width * (sizeof(T) + sizeof(State))})
      .run(
          [&](const Batch& batch, size_t side) {
            const size_t cells = batch.stretches() * width;
            return std::array{download(results[side], cells), download(states[side], cells)};
          },
          [](const SlotBatch<T>& slots, void* const* where) {
            return on_device::ReduceKernel<T>{slots, static_cast<T*>(where[0]),
                                              static_cast<State*>(where[1])};
          },
          [&](const Batch& batch, size_t side) {
            for (size_t index = 0; index < batch.stretches(); ++index) {
              settle(batch.segments.begin + batch.owners[index],
                     batch.slots.begin + batch.offsets[index], &results[side][index * width],
                     &states[side][index * width]);
            }
          });
}

template <class T>
void DeviceSegments<T>::spread(T* out, const uint32_t* rows) const {
  const size_t width = arrays.values.width;
  const kernels::ReducerTraits traits = kernels::segment_kernels<T>(reducer)->traits;
  const size_t saved_width = traits.saved_width(width);
  std::array<Buffer<T>, 2> results;
  SlotStream<T>(*this, {.slot = width * sizeof(T),
                        .stretch = (width + saved_width) * sizeof(T),
                        .reads_values = traits.reads_values})
      .run(
          [&](const Batch& batch, size_t side) {
            const Range range = batch.segments;
            return std::array{
                upload(arrays.gradient + range.begin * width, range.size() * width),
                upload(arrays.saved + range.begin * saved_width, range.size() * saved_width),
                download(results[side], batch.slots.size() * width)};
          },
          [&](const SlotBatch<T>& slots, void* const* where) {
            return on_device::SpreadKernel<T>{slots, static_cast<const T*>(where[0]),
                                              static_cast<const T*>(where[1]),
                                              static_cast<T*>(where[2]), nullptr};
          },
          [&](const Batch& batch, size_t side) {
            for (size_t slot = batch.slots.begin; slot < batch.slots.end; ++slot) {
              std::copy_n(results[side].data() + (slot - batch.slots.begin) * width, width,
                          out + (rows != nullptr ? rows[slot] : slot) * width);
            }
          });
}

template <class T>
void DeviceSegments<T>::weigh(T* out) const {
  const size_t width = arrays.values.width;
  std::array<Buffer<T>, 2> results;
  SlotStream<T>(*this, {.slot = sizeof(T), .stretch = width * sizeof(T)})
      .run(
          [&](const Batch& batch, size_t side) {
            const Range range = batch.segments;
            return std::array{upload(arrays.gradient + range.begin * width, range.size() * width),
                              download(results[side], batch.slots.size())};
          },
          [](const SlotBatch<T>& slots, void* const* where) {
            return on_device::WeightKernel<T>{slots, static_cast<const T*>(where[0]),
                                              static_cast<T*>(where[1])};
          },
          [&](const Batch& batch, size_t side) {
            for (size_t slot = batch.slots.begin; slot < batch.slots.end; ++slot)
              out[arrays.position(slot)] = results[side][slot - batch.slots.begin];
          });
}

template struct DeviceSegments<float>;
template struct DeviceSegments<double>;

}  // namespace gradfold::ops
