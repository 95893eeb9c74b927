#include "trees/growth/leaf_limits.h"

#include <algorithm>
#include <vector>

#include "trees/growth/feature_search.h"

namespace gradfold {

void limit_refitted_leaves(const TreeSettings& settings, double rate, Tree& tree) {
  if (settings.max_delta_step.is_set()) {
    const double largest = settings.max_delta_step * rate;
    for (Leaf& leaf : tree.leaves) leaf.value = std::clamp(leaf.value, -largest, largest);
  }
  if (settings.path_smooth == 0) return;
  std::vector<Leaf> totals = node_totals(tree);
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    for (const int32_t place : {tree.nodes[index].left, tree.nodes[index].right}) {
      Leaf& child = place >= 0 ? totals[place] : tree.leaves[~place];
      child.value = smoothed(child.value, child.rows, totals[index].value, settings.path_smooth);
    }
  }
}

}  // namespace gradfold
