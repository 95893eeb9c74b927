#pragma once

#include <cstdint>
#include <vector>

#include "gradfold/context.h"
#include "table/field_reader.h"
#include "trees/forest/forest.h"

namespace gradfold {

// Exact path-dependent TreeSHAP, weighing a node's children by their training rows. `column_of` has
// the column of `out` that each feature adds to. `out` is (rows, outputs, width), and its last
// column takes the mean raw score.
void explain_rows(const Context& context, const Forest& forest,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t width, double* out);

// SHAP interaction values, as (rows, outputs, width, width). Each of a pair's two places holds half
// of its effect, and the diagonal what is left of a column's SHAP value. The last takes the mean.
void explain_pairs(const Context& context, const Forest& forest,
                   const std::vector<FieldReader>& readers, size_t rows,
                   const std::vector<uint32_t>& column_of, size_t width, double* out);

// A tree with several values in a leaf is stored as a tree for each. Those after the first have
// this as every leaf's number, and do not count as trees among leaves or importances.
inline constexpr int32_t kLeafOfEarlierTree = -1;

inline bool continues_earlier_tree(const Tree& tree) {
  return !tree.leaf_numbers.empty() && tree.leaf_numbers.front() == kLeafOfEarlierTree;
}

std::vector<const Tree*> distinct_trees(const Forest& forest);

// `out` is (rows, distinct trees).
void find_leaves(const Context& context, const Forest& forest,
                 const std::vector<FieldReader>& readers, size_t rows, int32_t* out);

}  // namespace gradfold
