#pragma once

#include <cstdint>
#include <vector>

#include "trees/forest/category_tables.h"
#include "trees/forest/walk_kernel.h"

namespace gradfold {

// The test of `node`, which has that index in that tree. It leads nowhere yet.
WalkStep split_step(const CategoryTables& tables, size_t tree, size_t index, const Node& node);

// Predicts a row by walking several trees at once, each step a select and not a branch. It takes
// any forest and allocates nothing. `tables` must outlive it.
class Walker {
 public:
  Walker(const Forest& forest, const CategoryTables& tables);

  // A row's features, and then those derived from them.
  template <class T>
  struct Row {
    const T* values;
    uint32_t count;
    const double* derived;

    double operator[](uint32_t feature) const {
      return feature < count ? values[feature] : derived[feature - count];
    }
  };

  // A row in a block of (used features, stride).
  struct BlockRow {
    const double* values;
    size_t stride;
    const uint32_t* places;

    double operator[](uint32_t feature) const { return values[places[feature] * stride]; }
  };

  // Writes a score for each output. `row` is a Row, a BlockRow, or a pointer to floats or doubles.
  template <class Values>
  void predict(Values row, double* scores) const;

  const std::vector<double>& base() const { return base_; }
  const std::vector<WalkStep>& steps() const { return steps_; }
  const std::vector<LinearTerm>& terms() const { return terms_; }
  const std::vector<uint32_t>& roots() const { return roots_; }
  const std::vector<double>& vectors() const { return vectors_; }
  const std::vector<WalkOutputs>& outputs() const { return outputs_; }

 private:
  template <bool kCategories, bool kLinear, class Values>
  void walk(Values row, double* scores) const;

  const CategoryTables& tables_;
  std::vector<double> base_;
  std::vector<WalkStep> steps_;
  std::vector<LinearTerm> terms_;
  std::vector<uint32_t> roots_;  // padded to whole groups
  std::vector<double> vectors_;
  std::vector<WalkOutputs> outputs_;
};

}  // namespace gradfold
