
#include "api/fit.h"
#include "core/internals.h"
#include "dataset/bin_store.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"
#include "trees/boost/rebinning.h"
#include "trees/growth/tree_router.h"

namespace gradfold {
namespace {

using namespace testing;

size_t walk(const BinnedTable& table, const BinnedTree& tree, size_t row) {
  size_t node = 0;
  for (const Routing& routing : tree.routings) {
    if (routing.parent != node) continue;
    const size_t bin =
        table.visit(routing.feature, [&](const auto* bins) { return size_t{bins[row]}; });
    node = routing.left + (routing.rule.sends_right(bin) ? 1 : 0);
  }
  return std::ranges::find(tree.leaves, node, &NodeValue::node) - tree.leaves.begin();
}

TEST(TreeRouter, AgreesWithAWalkOfEachRow) {
  const Recipe recipe{.rows = 9001, .missing = 0.1, .categories = true};
  const Table table = make_table(recipe);
  const Context context(2);
  std::vector<uint32_t> some;
  for (uint32_t row = 0; row < recipe.rows; row += 1 + row % 3) some.push_back(row);
  size_t swept = 0;
  size_t partitioned = 0;
  for (const int leaves : {2, 40, 256, 300}) {
    const Options options = options_for(recipe, {{"n_estimators", 2},
                                                 {"num_leaves", leaves},
                                                 {"min_child_samples", 2},
                                                 {"max_bin_by_feature", "x1:700"}});
    const Dataset dataset(context, table, options);
    const BinnedFeatures& features = *Internals::state(dataset).bins;
    const Model model = train(context, dataset, options);
    const BinnedTree tree = in_bins(state_of(model).forest.trees.back(), features.bins);
    for (const BinnedView& view :
         {BinnedView(features.table), BinnedView(features.table, RowSet(some))}) {
      const size_t rows = view.rows.size();
      ++(TreeRouter::sweeps(view, tree, rows) ? swept : partitioned);
      for_each_target([&] {
        std::vector<double> scores(rows, 1);
        std::vector<uint16_t> found(rows);
        TreeRouter router;
        router.add_tree(context, view, tree, scores.data());
        router.find_leaves(context, view, tree, found.data());
        for (size_t position = 0; position < rows; ++position) {
          const size_t leaf = walk(features.table, tree, view.rows[position]);
          ASSERT_EQ(found[position], leaf) << leaves << " leaves";
          ASSERT_EQ(scores[position], 1 + tree.leaves[leaf].value);
        }
      });
    }
  }
  EXPECT_GE(swept, 4);
  EXPECT_GE(partitioned, 2);
}

}  // namespace
}  // namespace gradfold
