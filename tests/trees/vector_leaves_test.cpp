#include <cmath>
#include <map>

#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

// Works each leaf out again in plain doubles, from the rows that the model sends to it.
TEST(VectorLeaves, EveryLeafTakesEachClassesNewtonStep) {
  constexpr size_t kClasses = 4;
  constexpr size_t kRounds = 5;
  constexpr double kRate = 0.3;
  constexpr double kL1 = 0.4;
  constexpr double kL2 = 2;
  const Recipe recipe{
      .rows = 40000, .classes = kClasses, .missing = 0.05, .categories = true, .weight_decades = 1};
  const Table table = make_table(recipe);
  const std::vector<double> y = values_of(table, "y");
  const std::vector<double> weights = values_of(table, "w");
  const Context context(3);
  for (const int most_leaves : {12, 400}) {
    const Model model = train(context, table,
                              options_for(recipe, {{"vector_leaves", true},
                                                   {"n_estimators", kRounds},
                                                   {"num_leaves", most_leaves},
                                                   {"learning_rate", kRate},
                                                   {"reg_alpha", kL1},
                                                   {"reg_lambda", kL2}}));
    const Forest& forest = state_of(model).forest;
    ASSERT_EQ(forest.trees.size(), kRounds * kClasses);
    const auto reached = model.leaves(context, table);
    std::vector<std::vector<double>> scores(recipe.rows, forest.base);
    for (size_t first = 0; first < forest.trees.size(); first += kClasses) {
      ASSERT_EQ(forest.trees[first].leaves.size(), most_leaves);
      std::map<std::pair<size_t, size_t>, Leaf> sums;  // by tree and leaf; `value` is the gradient
      for (size_t row = 0; row < recipe.rows; ++row) {
        const auto* leaves = &reached[row * forest.trees.size() + first];
        double total = 0;
        for (const double score : scores[row]) total += std::exp(score);
        for (size_t k = 0; k < kClasses; ++k) {
          ASSERT_EQ(leaves[k], leaves[0]);
          const double p = std::exp(scores[row][k]) / total;
          Leaf& sum = sums[{first + k, leaves[k]}];
          sum.value += weights[row] * (p - (y[row] == static_cast<double>(k) ? 1 : 0));
          sum.hessian += weights[row] * p * (1 - p) * kClasses / (kClasses - 1);
          ++sum.rows;
          scores[row][k] += forest.trees[first + k].leaves[leaves[k]].value;
        }
      }
      for (const auto& [place, sum] : sums) {
        const Leaf& leaf = forest.trees[place.first].leaves[place.second];
        const double pull = std::copysign(std::max(std::fabs(sum.value) - kL1, 0.0), -sum.value);
        EXPECT_NEAR(leaf.value, kRate * pull / (sum.hessian + kL2), 1e-5);
        EXPECT_NEAR(leaf.hessian / sum.hessian, 1, 1e-5);
        EXPECT_EQ(leaf.rows, sum.rows);
      }
    }
  }
}

}  // namespace
}  // namespace gradfold
