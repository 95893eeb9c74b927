// The trainer against the double-precision reference.
#include <cmath>

#include "model/model_state.h"
#include "reference/boosting.h"
#include "support/checks.h"

namespace gradfold {
namespace {

using namespace testing;

void expect_reference_trees(const Recipe& recipe, const Options& given) {
  const Table table = make_table(recipe);
  const Options options = options_for(recipe, given);
  const Model model = train(Context(3), table, options);
  const Forest expected = reference_forest(recipe, table, options);
  const Forest& forest = state_of(model).forest;
  ASSERT_EQ(forest.trees.size(), expected.trees.size());
  size_t most_categories = 0;
  for (size_t index = 0; index < forest.trees.size(); ++index) {
    const std::vector<Node>& nodes = forest.trees[index].nodes;
    ASSERT_EQ(nodes.size(), expected.trees[index].nodes.size()) << "tree " << index;
    for (size_t node = 0; node < nodes.size(); ++node) {
      const double gain = expected.trees[index].nodes[node].gain;
      ASSERT_NEAR(nodes[node].gain, gain, 1e-4 * gain) << "tree " << index << ", node " << node;
      most_categories = std::max(most_categories, nodes[node].categories.size());
    }
  }
  EXPECT_EQ(most_categories > 0, recipe.categories);
  const std::vector<double> scores = model.predict(Context(1), table, Output::kRaw);
  const std::vector<double> expected_scores =
      reference_predict(expected, state_of(model).schema, table);
  for (size_t i = 0; i < scores.size(); ++i)
    ASSERT_NEAR(scores[i], expected_scores[i], 1e-6) << "score " << i;
}

TEST(Growth, RegressionGrowsTheReferenceTrees) {
  expect_reference_trees({}, {{"n_estimators", 5}, {"num_leaves", 60}});
  expect_reference_trees({.missing = 0.2},
                         {{"n_estimators", 5}, {"reg_alpha", 2}, {"reg_lambda", 5}});
  expect_reference_trees({.features = 33},
                         {{"n_estimators", 3}, {"max_depth", 4}, {"num_leaves", 12}});
  expect_reference_trees({.features = 2},
                         {{"n_estimators", 3}, {"max_bin", 1000}, {"min_split_gain", 9}});
  expect_reference_trees({.weight_decades = 2}, {{"n_estimators", 5}, {"min_child_weight", 2000}});
}

TEST(Growth, ClassifiersGrowTheReferenceTrees) {
  expect_reference_trees({.classes = 2, .missing = 0.1, .weight_decades = 1},
                         {{"n_estimators", 5}});
  expect_reference_trees({.classes = 4, .weight_decades = 1},
                         {{"n_estimators", 3}, {"num_leaves", 8}});
}

// Classifiers have weights, since without them categories tie in the first round.
TEST(Growth, CategoriesGrowTheReferenceTrees) {
  const std::vector<Options> settings{
      {},
      {{"max_cat_to_onehot", 2}, {"min_data_per_group", 20}, {"num_leaves", 60}},
      {{"max_cat_to_onehot", 400}, {"min_child_samples", 5}},
      {{"max_cat_threshold", 3}, {"min_data_per_group", 1}, {"cat_smooth", 0}, {"cat_l2", 0}},
      {{"max_cat_to_onehot", 1}, {"reg_alpha", 2}, {"reg_lambda", 5}, {"cat_smooth", 22.5}},
      {{"min_data_per_group", 30}, {"min_child_weight", 60}, {"min_split_gain", 3}},
      {{"cat_penalty", 0}},
      {{"cat_penalty", 0.2}, {"min_data_per_group", 20}}};
  uint64_t seed = 0;
  for (Options options : settings) {
    for (const auto& [classes, decades] : {std::pair(0, 0), {0, 4}, {2, 1}, {3, 1}}) {
      SCOPED_TRACE(++seed);
      expect_reference_trees({.rows = 6000,
                              .features = 2,
                              .classes = static_cast<size_t>(classes),
                              .missing = 0.1,
                              .categories = true,
                              .weight_decades = static_cast<double>(decades),
                              .seed = seed},
                             options.set("n_estimators", 3));
    }
  }
}

TEST(Growth, LimitedStepsAndWeighedGainsGrowTheReferenceTrees) {
  const std::vector<Options> settings{
      {{"path_smooth", 25}},
      {{"max_delta_step", 0.9}, {"reg_alpha", 2}},
      {{"feature_contri", "0.2,3,0,0.5,1.5"}, {"min_split_gain", 2}},
      {{"path_smooth", 4},
       {"max_delta_step", 1.5},
       {"feature_contri", "1,0.5,2,2,0.5"},
       {"reg_alpha", 1},
       {"reg_lambda", 3}}};
  uint64_t seed = 0;
  for (Options options : settings) {
    for (const size_t classes : {0, 2}) {
      SCOPED_TRACE(++seed);
      expect_reference_trees({.rows = 4000,
                              .features = 3,
                              .classes = classes,
                              .missing = 0.1,
                              .categories = true,
                              .weight_decades = 1,
                              .seed = seed},
                             options.set("n_estimators", 3));
    }
  }
}

// Five categories of 44 rows make no two groups of 100.
TEST(Growth, CategoriesThatCannotBeGroupedSplitOffOneAtATime) {
  std::vector<double> codes(220);
  for (size_t row = 0; row < codes.size(); ++row) codes[row] = static_cast<double>(row % 5);
  const Table table = table_of({{"code", codes}, {"y", codes}});
  const Options options{
      {"target", "y"}, {"objective", "regression"}, {"categorical", "code"}, {"n_estimators", 60}};
  EXPECT_LT(train(Context(1), table, options).evaluate(Context(1), table).front().value, 0.01);
}

// Large enough for the coarse cell formats, where the data allows them.
void expect_no_rounding_cost(const Recipe& recipe, Options options) {
  const auto [ours, reference] =
      held_out_losses(recipe, options.set("n_estimators", 20).set("num_leaves", 15));
  EXPECT_NEAR(ours / reference, 1, 5e-4);
}

TEST(Rounding, CostsNothingInPackedCells) {
  expect_no_rounding_cost({.rows = 80000, .classes = 2}, {});
}

TEST(Rounding, CostsNothingInStampedRegressionCells) {
  expect_no_rounding_cost({.rows = 80000}, {});
}

TEST(Rounding, CostsNothingNearTheLimitOfPackedCells) {
  expect_no_rounding_cost({.rows = 80000, .classes = 2, .logit_shift = -5}, {{"reg_lambda", 1}});
}

TEST(Rounding, CostsNothingWithOnePositiveInTenThousand) {
  const Recipe recipe{.rows = 400000, .features = 3, .classes = 2, .logit_shift = -10.3};
  const std::vector<double> labels = values_of(make_table(recipe), "y");
  EXPECT_NEAR(static_cast<double>(std::count(labels.begin(), labels.end(), 1)), 40, 15);
  expect_no_rounding_cost(recipe, {{"reg_lambda", 1}});
}

TEST(Rounding, CostsNothingWithWeightsThatSpanAMillion) {
  expect_no_rounding_cost({.rows = 80000, .classes = 2, .weight_decades = 6}, {});
  expect_no_rounding_cost({.rows = 80000, .weight_decades = 6}, {});
}

TEST(Rounding, AFarOutlierDoesNotHideTheRest) {
  std::vector<double> x(70000);
  std::vector<double> y(x.size());
  for (size_t row = 0; row < x.size(); ++row) x[row] = y[row] = static_cast<double>(row % 2);
  x[0] = 2;
  x[1] = 3;
  y[0] = 1e9;
  y[1] = -1e9;
  const Table table = table_of({{"x", x}, {"y", y}});
  const Options options{
      {"target", "y"}, {"n_estimators", 1}, {"learning_rate", 1}, {"min_child_samples", 1}};
  const std::vector<double> predicted = train(Context(), table, options).predict(Context(), table);
  EXPECT_NEAR(predicted[2], 0, 1e-4);
  EXPECT_NEAR(predicted[3], 1, 1e-4);
}

TEST(Growth, LeafCountsAreExact) {
  for (const size_t rows : {400, 70000}) {
    const Recipe recipe{.rows = rows, .classes = 2, .missing = 0.1, .categories = true};
    const Table table = make_table(recipe);
    const Model model =
        train(Context(2), table, options_for(recipe, {{"n_estimators", rows == 400 ? 40 : 2}}));
    for (Tree tree : state_of(model).forest.trees) {
      for (size_t leaf = 0; leaf < tree.leaves.size(); ++leaf)
        tree.leaves[leaf].value = static_cast<double>(leaf);
      const std::vector<double> reached =
          reference_predict({{0}, {tree}}, state_of(model).schema, table);
      for (const Leaf& leaf : tree.leaves) {
        ASSERT_EQ(std::count(reached.begin(), reached.end(), leaf.value), leaf.rows);
        ASSERT_GE(leaf.rows, 20);
      }
    }
  }
}

TEST(Sampling, DrawsTheAskedShareAndKeepsEveryRowsScoreCurrent) {
  const Recipe recipe{.rows = 20000, .features = 8};
  const Table table = make_table(recipe);
  for (const double rate : {0.1, 0.6}) {
    const Options options{{"n_estimators", 40},
                          {"learning_rate", 0.3},
                          {"subsample", rate},
                          {"colsample_bytree", 0.5}};
    const Model model = train(Context(2), table, options_for(recipe, options));
    for (const Tree& tree : state_of(model).forest.trees) {
      double rows = 0;
      for (const Leaf& leaf : tree.leaves) rows += static_cast<double>(leaf.rows);
      EXPECT_NEAR(rows / 20000, rate, 0.02);
      std::set<uint32_t> features;
      for (const Node& node : tree.nodes) features.insert(node.feature);
      EXPECT_LE(features.size(), 4);
    }
    // Stale scores outside the sample would fit the same signal many times over.
    EXPECT_LT(model.evaluate(Context(), table).front().value, 0.75);
  }
}

}  // namespace
}  // namespace gradfold
