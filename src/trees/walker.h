#pragma once

#include <cstdint>
#include <vector>

#include "trees/category_tables.h"

namespace gradfold {

// Predicts a row by walking several trees at once, each step a select and not a branch. It takes
// any forest and allocates nothing. `tables` must outlive it.
class Walker {
 public:
  Walker(const Forest& forest, const CategoryTables& tables);

  // Feature f is row[f × stride]. Writes one raw score for each output.
  template <class T>
  void predict(const T* row, size_t stride, double* scores) const;

 private:
  // A leaf leads to itself, and keeps its value in `threshold`.
  struct Step {
    double threshold = 0;
    uint32_t next[2] = {};
    uint32_t feature = 0;
    uint32_t codes = 0;
    uint64_t table : 48 = 0;
    uint8_t bit = 0;
    uint8_t missing_right = 0;
  };

  template <bool kCategories, class T>
  void walk(const T* row, size_t stride, double* scores) const;

  const CategoryTables& tables_;
  std::vector<double> base_;
  std::vector<Step> steps_;
  std::vector<uint32_t> roots_;  // padded to whole groups
  std::vector<uint32_t> outputs_;
};

}  // namespace gradfold
