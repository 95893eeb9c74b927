// Forest prediction on a device, over the steps that the CPU's walker takes.
#pragma once

#include <cfloat>

#include "device/row_values.h"
#include "loss/link.h"

namespace gradfold {

// The place of a value in a table of category_tables.h. A value that is not a code is missing.
constexpr size_t category_entry(double value, uint32_t codes) {
  return value >= 0 && value < codes ? static_cast<uint32_t>(value) + 1 : 0;
}

constexpr double finite_or(double value, double other) {
  return value >= -DBL_MAX && value <= DBL_MAX ? value : other;
}

// One product of a linear leaf. The leaf's first term holds its constant, and has no feature.
struct LinearTerm {
  double factor = 0;
  uint32_t feature = 0;
};

// A node. A leaf leads to itself, and keeps its value in `threshold`. A linear one has `codes`
// terms, which start at `table` among the forest's. In a tree of several outputs, its values start
// at `table` among the forest's vectors.
struct alignas(16) WalkStep {
  double threshold = 0;
  uint32_t next[2] = {};
  uint32_t feature = 0;
  uint32_t codes = 0;
  uint64_t table : 48 = 0;
  uint8_t bit = 0;
  uint8_t missing_right = 0;

  template <bool kCategories>
  constexpr uint32_t after(double value, const uint8_t* tables) const {
    return next[side<kCategories>(value, tables)];
  }

  // 0 for left, and 1 for right.
  template <bool kCategories>
  constexpr unsigned side(double value, const uint8_t* tables) const {
    const bool missing = value != value;  // NOLINT(misc-redundant-expression)
    unsigned right =
        static_cast<unsigned>(value > threshold) | (static_cast<unsigned>(missing) & missing_right);
    if (kCategories && bit != 0) right = (tables[table + category_entry(value, codes)] & bit) != 0;
    return right;
  }

  // What this leaf adds for a row whose features value_of(feature) gives.
  template <class ValueOf>
  constexpr double leaf_value(const LinearTerm* terms, const ValueOf& value_of) const {
    if (codes == 0) return threshold;
    const LinearTerm* own = terms + table;
    double sum = own[0].factor;
    for (uint32_t i = 1; i < codes; ++i) sum += own[i].factor * value_of(own[i].feature);
    return finite_or(sum, threshold);
  }
};

// The scores that a tree adds to.
struct WalkOutputs {
  uint32_t first = 0;
  uint32_t count = 1;
};

// An item walks every tree for one row.
struct WalkKernel {
  static constexpr const char* kName = "walk";

  const WalkStep* steps;
  const uint8_t* tables;
  const LinearTerm* terms;
  const double* vectors;
  const uint32_t* roots;  // by tree, as are the outputs
  const WalkOutputs* outputs;
  size_t trees;
  const double* base;
  size_t scores;
  Link link;
  // If above 0, an item first copies its row to local memory, which is (this many, lanes).
  uint32_t local_features = 0;
  on_device::RowValues values = {};
  double* out = nullptr;  // (rows, the link's outputs)

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const auto lanes = static_cast<uint32_t>(item.lanes());
    const auto from_local = [&](size_t row, auto* own) {
      const int64_t start = values.start_of(row);
      for (uint32_t feature = 0; feature < local_features; ++feature)
        own[feature * lanes] = values.at(start, feature);
      walk(row, [&](uint32_t feature) -> double { return own[feature * lanes]; });
    };
    for_own_items(item, values.rows, [&](size_t row) {
      if (local_features == 0) {
        const int64_t start = values.start_of(row);
        walk(row, [&](uint32_t feature) { return values.at(start, feature); });
      } else if (values.are_doubles) {
        from_local(row, static_cast<double*>(item.local()) + item.lane());
      } else {
        from_local(row, static_cast<float*>(item.local()) + item.lane());
      }
    });
  }

  template <class ValueOf>
  constexpr void walk(size_t row, const ValueOf& value_of) const {
    double* result = out + row * link.outputs(scores);
    for (size_t k = 1; k < scores; ++k) result[k] = base[k];
    double first = base[0];  // stays in a register
    for (size_t tree = 0; tree < trees; ++tree) {
      uint32_t at = roots[tree];
      WalkStep step = steps[at];
      while (step.next[0] != at) {
        at = step.side<true>(value_of(step.feature), tables) != 0 ? step.next[1] : step.next[0];
        step = steps[at];
      }
      const WalkOutputs own = outputs[tree];
      for (uint32_t k = 0; k < own.count; ++k) {
        const double value =
            own.count > 1 ? vectors[step.table + k] : step.leaf_value(terms, value_of);
        if (own.first + k == 0) {
          first += value;
        } else {
          result[own.first + k] += value;
        }
      }
    }
    result[0] = first;
    link.apply(result, 1, scores, result);
  }
};

}  // namespace gradfold
