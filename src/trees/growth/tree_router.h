#pragma once

#include <cstdint>

#include "trees/growth/row_partition.h"

namespace gradfold {

// Takes all of a view's rows to the leaves of a finished tree: by kernels/sweep.h where that is
// cheaper, and otherwise by partitioning them. Scores and masks go by position in the view.
class TreeRouter {
 public:
  // Whether a sweep of every row costs less than partitioning `rows` of them.
  static bool sweeps(const BinnedView& view, const BinnedTree& tree, size_t rows);

  void add_tree(const Context& context, const BinnedView& view, const BinnedTree& tree,
                double* scores);

  // Writes the place of each row's leaf in `tree.leaves`, of which there are at most 65,536.
  void find_leaves(const Context& context, const BinnedView& view, const BinnedTree& tree,
                   uint16_t* leaves);

  // Its state is lost in each of the calls above.
  RowPartition& partition() { return partition_; }

 private:
  RowPartition partition_;
};

}  // namespace gradfold
