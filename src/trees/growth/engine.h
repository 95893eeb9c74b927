// An engine does the part of boosting that touches every row, on the CPU or on a device.
#pragma once

#include <vector>

#include "core/random.h"
#include "kernels/partition.h"
#include "trees/forest/forest.h"

namespace gradfold {

// Sends the rows of node `parent` to the nodes `left` and `left + 1`.
struct Routing {
  size_t parent = 0;
  size_t left = 0;
  size_t feature = 0;
  kernels::BinRule rule;
};

struct NodeValue {
  size_t node = 0;
  double value = 0;
};

// A tree in terms of bins. Node 0 is the root, and a node's routing follows its parent's.
struct BinnedTree {
  BinnedTree() = default;
  BinnedTree(BinnedTree&&) = default;  // the routings point into the tables, so it is not copied
  BinnedTree& operator=(BinnedTree&&) = default;

  std::vector<Routing> routings;
  std::vector<NodeValue> leaves;
  std::vector<std::vector<uint8_t>> tables;
};

// A tree in terms of values and of bins. The two list their nodes, and their leaves, in the same
// order.
struct GrownTree {
  Tree tree;
  BinnedTree binned;
};

// What differs from one tree of a run to the next.
struct TreePlan {
  size_t output = 0;
  std::vector<size_t> features;  // those that it may use, ascending
  Random random;
  double rate = 1;  // multiplies the leaves' steps
  double largest_step = 0;
  // If above 0, the sample has this many rows on all workers together, and every other row's
  // derivatives are 0.
  size_t weighed_rows = 0;
  bool needs_dispersion = false;  // whether any feature pays cat_penalty
};

// Host arrays, which outlive the engine. All but the last are (outputs, rows).
struct RowArrays {
  size_t rows = 0;
  size_t outputs = 1;
  double* scores = nullptr;
  float* gradients = nullptr;
  float* hessians = nullptr;     // null if all are 1
  uint8_t* in_sample = nullptr;  // 1 for each sampled row; null if rows are not sampled
};

// An engine may work on copies of the arrays, so it is told when the host needs or changes them.
class TreeEngine {
 public:
  virtual ~TreeEngine() = default;

  virtual void fetch_scores() {}
  virtual void scores_changed() {}
  virtual void gradients_changed() {}
  virtual void sample_changed() = 0;

  // Works out the objective's gradients and hessians from the current scores.
  virtual void compute_gradients() = 0;

  // Grows a whole tree on the current gradients of the sampled rows.
  virtual GrownTree grow_tree(const TreePlan& plan) = 0;

  // Adds to every row's score. `just_grown` promises that the routings are the last grown tree's.
  virtual void add_tree(const BinnedTree& tree, size_t output, bool just_grown) = 0;
};

}  // namespace gradfold
