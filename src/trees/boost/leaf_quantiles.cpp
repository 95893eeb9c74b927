#include "trees/boost/leaf_quantiles.h"

#include <algorithm>
#include <cmath>

#include "core/exact_sum.h"
#include "loss/objective.h"
#include "trees/growth/leaf_limits.h"

namespace gradfold {
namespace {

// The two sides of a monotone split are kept on either side of a point between their means.
void restore_order(const TreeSettings& settings, Tree& tree) {
  const std::vector<Leaf> totals = node_totals(tree);
  const auto mean_of = [&](int32_t child) {
    return child >= 0 ? totals[child].value : tree.leaves[~child].value;
  };
  std::vector<std::pair<double, double>> bounds(tree.nodes.size(), {-HUGE_VAL, HUGE_VAL});
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    const Node& node = tree.nodes[index];
    auto left = bounds[index];
    auto right = bounds[index];
    if (const int direction = settings.monotone_of(node.feature)) {
      const double middle =
          std::clamp(mean_of(node.left) / 2 + mean_of(node.right) / 2, left.first, left.second);
      (direction > 0 ? left : right).second = middle;
      (direction > 0 ? right : left).first = middle;
    }
    for (const auto& [child, range] : {std::pair(node.left, left), std::pair(node.right, right)}) {
      if (child >= 0) {
        bounds[child] = range;
      } else {
        tree.leaves[~child].value =
            std::clamp(tree.leaves[~child].value, range.first, range.second);
      }
    }
  }
}

double mean_pull(std::span<const kernels::Keyed> residuals, double centre, double reach) {
  ExactMean pull;
  for (const kernels::Keyed& item : residuals)
    pull.add(std::clamp(item.key - centre, -reach, reach), item.value);
  return pull.value();
}

}  // namespace

void fit_leaf_quantiles(const Context& context, const TreeSettings& settings,
                        const RowPartition& partition, const Targets& targets, const double* scores,
                        double level, double reach, double rate, GrownTree& grown) {
  const double* values = targets.column(grown.tree.output);
  std::vector<NodeValue>& leaves = grown.binned.leaves;
  std::vector<std::vector<kernels::Keyed>> residuals(leaves.size());
  for_each_task(context, leaves.size(), [&](size_t leaf, size_t) {
    std::vector<uint32_t> rows(partition.count(leaves[leaf].node));
    partition.list(leaves[leaf].node, {0, rows.size()}, rows.data());
    residuals[leaf].reserve(rows.size());
    for (const uint32_t in_table : rows) {
      const size_t row = partition.view().position_of(in_table);
      residuals[leaf].push_back({targets.weight(row), values[row] - scores[row]});
    }
  });
  for (std::vector<kernels::Keyed>& some : residuals) some = targets.workers.pool(std::move(some));
  const bool weighted = targets.is_weighted();
  for_each_task(context, leaves.size(), [&](size_t leaf, size_t) {
    if (residuals[leaf].empty()) return;
    double value = weighted_quantile(residuals[leaf], level, !weighted);
    if (reach > 0) value += mean_pull(residuals[leaf], value, reach);
    grown.tree.leaves[leaf].value = rate * value;
  });
  limit_refitted_leaves(settings, rate, grown.tree);
  restore_order(settings, grown.tree);
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf)
    leaves[leaf].value = grown.tree.leaves[leaf].value;
}

}  // namespace gradfold
