// Where a thread keeps the values and gradients of the samples that it is working on.
#pragma once

#include <cstddef>
#include <vector>

#include "kernels/image.h"

namespace gradfold {

// A layer's output: some channels of a block of memory.
struct Value {
  Shape shape;
  size_t block = 0;
  size_t first_channel = 0;
  bool learns = false;  // a parameter lies upstream, so it has a gradient
};

class MemoryPlan {
 public:
  // A block that spans the slice is filled ahead of the rest, for all of a slice's samples.
  Value add_block(Shape shape, bool learns, bool spans_slice = false);
  // `value` must be a whole block that nothing has read yet.
  Value reshape(Value value, Shape shape);
  void surround_value(const Value& value, Halo halo);
  void surround_gradient(const Value& value, Halo halo);
  // Notes that layer `layer` will write to the value's gradient. Returns the writer's number.
  size_t add_writer(const Value& value, size_t layer);
  // Takes back a layer's writer, and its output's block, which nothing has read.
  void withdraw(size_t writer, const Value& output);

  // These reserve floats for each thread, not for each sample. Scratch lasts for a slice of
  // training, and its place is returned. Shared scratch is any layer's to use within one call.
  size_t add_scratch(size_t floats);
  void need_shared_scratch(size_t floats);

  // Counts one sample's floats, in the blocks that do not span the slice.
  size_t sample_floats() const;
  void finish(size_t group_rows, size_t slice_rows);

  // The rest need finish() first. Memory is zeroed once, and nothing writes to a halo.
  size_t floats(bool training) const {
    return training ? scratch_start() + scratch_floats_ : gradients_start();
  }
  size_t floats_without_scratch() const { return scratch_start(); }
  // `first` is the group's place in its slice.
  View value(float* memory, const Value& value, size_t first) const;
  View gradient(float* memory, const Value& value) const;
  // These two views have steps but no data.
  View value_steps(const Value& value) const { return blocks_[value.block].values.steps; }
  View gradient_steps(const Value& value) const { return blocks_[value.block].gradients.steps; }
  float* scratch(float* memory, size_t place) const { return memory + scratch_start() + place; }
  float* shared_scratch(float* memory) const { return memory + value_floats_; }
  // Whether the writer adds to what is there. Otherwise it is the first, and overwrites.
  bool adds(size_t writer) const { return writers_[writer].adds; }
  // Zeroes the gradients that no one writer covers.
  void clear_gradients(float* memory, size_t rows) const;

 private:
  struct Region {
    Halo halo;
    size_t start = 0;
    size_t first_pixel = 0;  // after `start`
    View steps;

    size_t place(Shape shape, size_t at, size_t rows);
  };
  struct Block {
    Shape shape;
    bool learns = false;
    bool spans_slice = false;
    bool cleared = false;
    Region values = {};
    Region gradients = {};
  };
  struct Writer {
    Value value;
    size_t layer = 0;
    bool adds = true;
  };

  void choose_writing();
  // A thread's memory holds values, shared scratch, gradients and scratch, in that order.
  size_t gradients_start() const { return value_floats_ + shared_floats_ + kImageSlack; }
  size_t scratch_start() const { return gradients_start() + gradient_floats_ + kImageSlack; }

  std::vector<Block> blocks_;
  std::vector<Writer> writers_;
  size_t value_floats_ = 0;
  size_t shared_floats_ = 0;
  size_t gradient_floats_ = 0;
  size_t scratch_floats_ = 0;
};

}  // namespace gradfold
