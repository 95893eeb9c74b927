#include "nets/graph/memory_plan.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/parallel.h"

namespace gradfold {
namespace {

constexpr size_t kLineFloats = 16;

void widen(Halo& halo, Halo least) {
  halo = {std::max(halo.top, least.top), std::max(halo.bottom, least.bottom),
          std::max(halo.left, least.left), std::max(halo.right, least.right)};
}

}  // namespace

Value MemoryPlan::add_block(Shape shape, bool learns, bool spans_slice) {
  blocks_.push_back({shape, learns, spans_slice});
  return {shape, blocks_.size() - 1, 0, learns};
}

Value MemoryPlan::reshape(Value value, Shape shape) {
  blocks_[value.block].shape = value.shape = shape;
  return value;
}

size_t MemoryPlan::add_scratch(size_t floats) {
  return std::exchange(scratch_floats_, scratch_floats_ + round_up(floats, kLineFloats));
}

void MemoryPlan::need_shared_scratch(size_t floats) {
  shared_floats_ = std::max(shared_floats_, round_up(floats, kLineFloats));
}

void MemoryPlan::surround_value(const Value& value, Halo halo) {
  widen(blocks_[value.block].values.halo, halo);
}

void MemoryPlan::surround_gradient(const Value& value, Halo halo) {
  widen(blocks_[value.block].gradients.halo, halo);
}

size_t MemoryPlan::add_writer(const Value& value, size_t layer) {
  writers_.push_back({value, layer});
  return writers_.size() - 1;
}

void MemoryPlan::withdraw(size_t writer, const Value& output) {
  writers_[writer].value.learns = false;
  blocks_[output.block] = {.shape = {.channels = 0}};
}

// Returns where the region ends.
size_t MemoryPlan::Region::place(Shape shape, size_t at, size_t rows) {
  start = at;
  const size_t line = (halo.left + shape.width + halo.right) * shape.channels;
  first_pixel = halo.top * line + halo.left * shape.channels;
  size_t sample = (halo.top + shape.height + halo.bottom) * line;
  // An odd number of cache lines keeps the samples from competing for one set.
  if (sample > kLineFloats) sample = (ceil_div(sample, kLineFloats) | 1) * kLineFloats;
  steps = {nullptr, sample, line, shape.channels};
  return round_up(start + sample * rows, kLineFloats);
}

size_t MemoryPlan::sample_floats() const {
  size_t floats = 0;
  for (Block block : blocks_) {
    if (!block.spans_slice) floats = block.values.place(block.shape, floats, 1);
    if (block.learns) floats = block.gradients.place(block.shape, floats, 1);
  }
  return floats;
}

void MemoryPlan::choose_writing() {
  // The backward pass takes the layers from the last, and each layer's writers in order.
  std::vector<size_t> order(writers_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return writers_[i].layer; });
  std::vector<std::vector<bool>> written;
  written.reserve(blocks_.size());
  for (const Block& block : blocks_) written.emplace_back(block.learns ? block.shape.channels : 0);
  for (const size_t index : order) {
    Writer& writer = writers_[index];
    if (!writer.value.learns) continue;
    const auto first =
        written[writer.value.block].begin() + static_cast<ptrdiff_t>(writer.value.first_channel);
    const auto count = static_cast<ptrdiff_t>(writer.value.shape.channels);
    const ptrdiff_t already = std::count(first, first + count, true);
    writer.adds = already > 0;
    if (already > 0 && already < count) blocks_[writer.value.block].cleared = true;
    std::fill_n(first, count, true);
  }
  for (size_t block = 0; block < blocks_.size(); ++block)
    blocks_[block].cleared |= std::ranges::count(written[block], false) > 0;
}

void MemoryPlan::finish(size_t group_rows, size_t slice_rows) {
  choose_writing();
  for (Block& block : blocks_)
    value_floats_ =
        block.values.place(block.shape, value_floats_, block.spans_slice ? slice_rows : group_rows);
  for (Block& block : blocks_) {
    if (block.learns)
      gradient_floats_ = block.gradients.place(block.shape, gradient_floats_, group_rows);
  }
}

View MemoryPlan::value(float* memory, const Value& value, size_t first) const {
  const Block& block = blocks_[value.block];
  View view = value_steps(value);
  view.data = memory + block.values.start + block.values.first_pixel + value.first_channel;
  return view.of_sample(block.spans_slice ? first : 0);
}

View MemoryPlan::gradient(float* memory, const Value& value) const {
  const Region& region = blocks_[value.block].gradients;
  View view = gradient_steps(value);
  view.data = memory + gradients_start() + region.start + region.first_pixel + value.first_channel;
  return view;
}

void MemoryPlan::clear_gradients(float* memory, size_t rows) const {
  for (const Block& block : blocks_) {
    if (block.cleared)
      std::fill_n(memory + gradients_start() + block.gradients.start,
                  rows * block.gradients.steps.sample, 0.0F);
  }
}

}  // namespace gradfold
