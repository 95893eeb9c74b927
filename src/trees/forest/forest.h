#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/parallel.h"
#include "table/field_reader.h"

namespace gradfold {

// A child of 0 or more is a node, always later than its parent. A negative child c is leaf ~c.
struct Node {
  uint32_t feature = 0;
  double threshold = 0;                   // numeric: values up to and including this go left
  std::vector<uint32_t> categories = {};  // categorical: these codes, ascending, go left
  bool missing_left = false;
  int32_t left = 0;
  int32_t right = 0;
  double gain = 0;
};

struct Leaf {
  double value = 0;    // the learning rate is included
  double hessian = 0;  // summed over the training rows that reached it
  int64_t rows = 0;
};

// What a leaf of a linear tree adds: the constant, plus each slope times its numeric feature. A row
// that lacks one of those features gets the leaf's plain value.
struct LinearLeaf {
  double constant = 0;
  std::vector<uint32_t> features = {};
  std::vector<double> slopes = {};
};

struct Tree {
  uint32_t output = 0;  // the score that it adds to
  std::vector<Node> nodes = {};
  std::vector<Leaf> leaves = {};
  // What the library that grew it calls each leaf; empty if that is its position.
  std::vector<int32_t> leaf_numbers = {};
  std::vector<LinearLeaf> linear = {};  // by leaf; empty unless the tree is linear

  int32_t root() const { return nodes.empty() ? ~0 : 0; }
};

struct Forest {
  std::vector<double> base;  // the starting value of each score
  std::vector<Tree> trees;
};

// These change what the tree adds for every row.
void scale_leaves(Tree& tree, double factor);
void shift_leaves(Tree& tree, double amount);

// The first tree, and those after it that are the next outputs of the same vector leaves.
std::span<const Tree> trees_of_one_shape(std::span<const Tree> trees);

// Keeps 24 bits of each leaf's value, hessian and gain, which halves their room in a file.
void shorten_numbers(Forest& forest);

bool has_linear_trees(const Forest& forest);

// Throws unless every tree is well formed and fits the features. Run on whatever a file supplied.
void check_forest(const Forest& forest, const std::vector<Field>& features);

// What each node would hold as a leaf: the sums below it, and the hessian-weighted mean value.
std::vector<Leaf> node_totals(const Tree& tree);

// The features that a forest splits on, ascending, and each one's place in that list.
struct UsedFeatures {
  UsedFeatures(const Forest& forest, size_t count);

  // Reads a slice of `rows` into `out`, which is (features, stride).
  void read(const std::vector<FieldReader>& readers, const RowSet& rows, Range slice, double* out,
            size_t stride) const;

  std::vector<uint32_t> features;
  std::vector<uint32_t> places;  // by feature; 0 for one that is not used
};

}  // namespace gradfold
