// SHAP values on a device. It takes the steps of kernels::add_shapley in the same order, with an
// item for each row, so all items go through the same steps together.
#pragma once

#include "kernels/shapley.h"
#include "trees/forest/walk_kernel.h"

namespace gradfold {

// The way down an edge, back up it, or both for an edge to a leaf.
struct ShapleyStep {
  enum Kind : uint8_t { kDown, kUp, kLeaf };
  static constexpr size_t kMostDepth = 63;

  WalkStep test;
  double value;        // of a leaf
  size_t first_point;  // in the forest's table
  uint32_t cell;       // of a row's result
  uint8_t points;
  uint8_t depth;  // this and the next two are as in ShapleyEdge
  uint8_t earlier;
  bool right;
  Kind kind;
};

struct ShapleyKernel {
  static constexpr const char* kName = "shapley";
  static constexpr size_t kLanes = 64;

  const ShapleyStep* steps;
  size_t step_count;
  const kernels::ShapleyPoint* table;
  const uint8_t* tables;
  const double* means;  // by output
  size_t outputs;
  size_t width;
  // An item keeps this many doubles: a product and a sum of leaves for each depth and point. They
  // are in `spare`, as (stack_size, items), or if that is null in local memory.
  size_t stack_size;
  double* spare;
  bool sums_locally;  // whether the row's result follows them there
  on_device::RowValues values = {};
  double* out = nullptr;  // (rows, outputs, width)

  // Doubles that lie `step` apart.
  struct Spaced {
    double* first;
    size_t step;

    constexpr double& operator[](size_t index) const { return first[index * step]; }
  };

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const size_t cells = outputs * width;
    const Spaced stack =
        spare != nullptr ? Spaced{spare + item.group() * item.lanes() + item.lane(),
                                  item.groups() * item.lanes()}
                         : Spaced{static_cast<double*>(item.local()) + item.lane(), item.lanes()};
    for_own_items(item, values.rows, [&](size_t row) {
      double* result = out + row * cells;
      const Spaced sums = sums_locally ? Spaced{&stack[stack_size], stack.step} : Spaced{result, 1};
      for (size_t cell = 0; cell < cells; ++cell) sums[cell] = 0;
      const int64_t start = values.start_of(row);
      uint64_t follows = 1;  // a bit for each depth
      for (size_t index = 0; index < step_count; ++index)
        take(steps[index], start, stack, sums, follows);
      for (size_t cell = 0; cell < cells; ++cell)
        result[cell] = (cell + 1) % width == 0 ? means[cell / width] : sums[cell];
    });
  }

  constexpr void take(const ShapleyStep step, int64_t start, Spaced stack, Spaced sums,
                      uint64_t& follows) const {
    const bool followed = (follows >> step.earlier & 1) != 0;
    if (step.kind != ShapleyStep::kUp) {
      const bool goes_right =
          step.test.side<true>(values.at(start, step.test.feature), tables) != 0;
      follows &= ~(uint64_t{1} << step.depth);
      follows |= uint64_t{followed && goes_right == step.right} << step.depth;
    }
    const bool is_on = (follows >> step.depth & 1) != 0;
    // The root has no place in the stack: its product is 1, and its leaves are not needed.
    const size_t here = 2 * size_t{step.points} * (step.depth - 1);
    const size_t above = here - 2 * size_t{step.points};
    double sum = 0;
    for (size_t k = 0; k < step.points; ++k) {
      const kernels::ShapleyPoint& point = table[step.first_point + k];
      double below = 0;
      if (step.kind == ShapleyStep::kUp) {
        below = stack[here + 2 * k + 1];
      } else {
        const double product =
            (step.depth > 1 ? stack[above + 2 * k] : 1) * (is_on      ? point.factor_follows
                                                           : followed ? point.factor_strays
                                                                      : point.factor_strayed);
        if (step.kind == ShapleyStep::kDown) {
          stack[here + 2 * k] = product;
          continue;
        }
        below = product * step.value;
      }
      sum += below * (is_on ? point.weight_follows : point.weight_strays);
      if (step.depth > 1)
        stack[above + 2 * k + 1] = step.right ? stack[above + 2 * k + 1] + below : below;
    }
    if (step.kind != ShapleyStep::kDown) sums[step.cell] += sum * (followed ? 1 : 0);
  }
};

}  // namespace gradfold
