#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "model/explanation.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

// The tree's mean output when only the features in `known` are those of the row; and its rows.
std::pair<double, double> mean_knowing(const Tree& tree, int32_t at, const std::vector<double>& row,
                                       unsigned known) {
  if (at < 0) return {tree.leaves[~at].value, tree.leaves[~at].rows};
  const Node& node = tree.nodes[at];
  const auto left = mean_knowing(tree, node.left, row, known);
  const auto right = mean_knowing(tree, node.right, row, known);
  const double rows = left.second + right.second;
  if ((known >> node.feature & 1) == 0)
    return {(left.first * left.second + right.first * right.second) / rows, rows};
  const double value = row[node.feature];
  return {
      (std::isnan(value) ? node.missing_left : value <= node.threshold) ? left.first : right.first,
      rows};
}

// Half the Shapley interaction index of two among six features. `worths` is by set of features.
double half_index(const std::array<double, 64>& worths, unsigned first, unsigned second) {
  constexpr std::array kSubsets{1, 4, 6, 4, 1};  // of each size, among the four other features
  const unsigned a = 1U << first;
  const unsigned b = 1U << second;
  double index = 0;
  for (unsigned known = 0; known < worths.size(); ++known) {
    if ((known & (a | b)) != 0) continue;
    index += (worths[known | a | b] - worths[known | a] - worths[known | b] + worths[known]) / 5 /
             kSubsets[std::popcount(known)];
  }
  return index / 2;
}

TEST(Interactions, EqualTheSumOverEverySetOfFeatures) {
  const Recipe recipe{.rows = 600, .features = 6, .missing = 0.1};
  const Table table = make_table(recipe);
  const Context context(1);
  const Model model = train(
      context, table,
      options_for(recipe, {{"n_estimators", 2}, {"num_leaves", 150}, {"min_child_samples", 1}}));
  const std::vector<double> found = model.explain_interactions(context, table);
  for (size_t index = 0; index < recipe.rows; index += 53) {
    std::vector<double> row;
    for (const std::string& name : model.feature_names())
      row.push_back(values_of(table, name)[index]);
    std::array<double, 64> worths{};
    for (unsigned known = 0; known < worths.size(); ++known) {
      for (const Tree& tree : state_of(model).forest.trees)
        worths[known] += mean_knowing(tree, 0, row, known).first;
    }
    for (unsigned first = 0; first < 6; ++first) {
      for (unsigned second = 0; second < 6; ++second) {
        if (first == second) continue;
        EXPECT_NEAR(found[(index * 7 + first) * 7 + second], half_index(worths, first, second),
                    1e-12);
      }
    }
  }
}

TEST(Interactions, AddUpToShapValuesWithTheSameBitsEverywhere) {
  const Recipe recipe{.rows = 333, .features = 9, .missing = 0.1};
  const Table table = make_table(recipe);
  const Context context(3);
  const Model model =
      train(context, table, options_for(recipe, {{"n_estimators", 5}, {"min_child_samples", 2}}));
  const std::vector<double> expected = model.explain_interactions(Context(1), table);
  const std::vector<double> values = model.explain(context, table);
  ASSERT_EQ(expected.size(), values.size() * 10);
  for (size_t i = 0; i < values.size(); ++i) {
    const double* line = &expected[i * 10];
    ASSERT_NEAR(std::accumulate(line, line + 10, 0.0), values[i], 1e-12);
  }
  for_each_target([&] { EXPECT_EQ(model.explain_interactions(context, table), expected); });
  EXPECT_FAILS(interactions_in_a_row(model, 1'000'000'000, 1000), "explain fewer rows");
  EXPECT_FAILS(interactions_in_a_row(model, 1, 10'000'000), "fewer features");
}

}  // namespace
}  // namespace gradfold
