#include <unistd.h>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

const Context& context() {
  static const Context two_threads(2);
  return two_threads;
}

const Forest& forest_of(const Model& model) { return state_of(model).forest; }

std::vector<double> grid(size_t count, double step) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = step * static_cast<double>(i);
  return values;
}

TEST(Features, EachGivesTheSameBytesOnAnyThreadsAndTarget) {
  for (const FeatureCase& one : feature_cases()) {
    SCOPED_TRACE(one.name);
    const Model model = train(Context(1), one.table, one.options);
    EXPECT_GT(forest_of(model).trees.back().nodes.size(), 2);
    for (const int threads : {3, 8})
      EXPECT_EQ(train(Context(threads), one.table, one.options).to_bytes(), model.to_bytes());
    for_each_target(
        [&] { EXPECT_EQ(train(context(), one.table, one.options).to_bytes(), model.to_bytes()); });
    EXPECT_EQ(load(model.to_bytes()).predict(context(), one.table),
              model.predict(context(), one.table));
  }
}

TEST(Features, ValidationScoresAreThoseOfTheModel) {
  for (const FeatureCase& one : feature_cases()) {
    Context watching(2);
    std::vector<Score> last;
    watching.on_progress = [&](const Progress& progress) { return last = progress.scores, true; };
    const Model model = train(watching, one.table, one.options, {one.table});
    EXPECT_NEAR(model.evaluate(context(), one.table, one.options).front().value, last.front().value,
                1e-9)
        << one.name;
  }
}

TEST(Features, ShapValuesAddUpToTheRawScore) {
  for (const FeatureCase& one : feature_cases()) {
    const Model model = train(context(), one.table, one.options);
    if (has_linear_trees(forest_of(model))) continue;
    const std::vector<double> raw = model.predict(context(), one.table, Output::kRaw);
    const std::vector<double> expected = model.explain(Context(1), one.table);
    const auto width = std::ssize(model.feature_names()) + 1;
    for (ptrdiff_t i = 0; i < std::ssize(raw); ++i)
      ASSERT_NEAR(
          std::accumulate(expected.begin() + i * width, expected.begin() + (i + 1) * width, 0.0),
          raw[i], 1e-10)
          << one.name;
    for_each_target([&] { EXPECT_EQ(model.explain(context(), one.table), expected); });
  }
}

// The tree's mean output when only the features in `known` are those of the row; and its rows.
std::pair<double, double> expectation(const Tree& tree, int32_t at, const std::vector<double>& row,
                                      unsigned known) {
  if (at < 0) return {tree.leaves[~at].value, tree.leaves[~at].rows};
  const Node& node = tree.nodes[at];
  const auto [left, left_rows] = expectation(tree, node.left, row, known);
  const auto [right, right_rows] = expectation(tree, node.right, row, known);
  const bool goes_left =
      std::isnan(row[node.feature]) ? node.missing_left : row[node.feature] <= node.threshold;
  const double fraction = (known >> node.feature & 1) == 0 ? left_rows / (left_rows + right_rows)
                          : goes_left                      ? 1
                                                           : 0;
  return {fraction * left + (1 - fraction) * right, left_rows + right_rows};
}

TEST(Features, ShapValuesAreShapleys) {
  const Recipe recipe{.rows = 600, .features = 6, .missing = 0.1};
  const Table table = make_table(recipe);
  const Model model = train(
      context(), table,
      options_for(recipe, {{"n_estimators", 1}, {"num_leaves", 150}, {"min_child_samples", 1}}));
  const std::vector<double> found = model.explain(context(), table);
  constexpr std::array kSubsets{1, 5, 10, 10, 5, 1};  // of each size, among the five other features
  for (size_t index = 0; index < recipe.rows; index += 53) {
    std::vector<double> row;
    for (const std::string& name : model.feature_names())
      row.push_back(values_of(table, name)[index]);
    const auto worth = [&](unsigned known) {
      return expectation(forest_of(model).trees[0], 0, row, known).first;
    };
    for (unsigned feature = 0; feature < 6; ++feature) {
      double value = 0;
      for (unsigned known = 0; known < 64; ++known) {
        if ((known >> feature & 1) == 0)
          value +=
              (worth(known | 1U << feature) - worth(known)) / 6 / kSubsets[std::popcount(known)];
      }
      EXPECT_NEAR(found[index * 7 + feature], value, 1e-12);
    }
  }
}

TEST(Features, AbsoluteLossPredictsTheWeightedMedian) {
  const Table table = table_of({{"x", {1, 1, 1, 1}}, {"y", {2, 3, 4, 5}}, {"w", {4, 3, 2, 1}}});
  const Options options{{"target", "y"},
                        {"weight", "w"},
                        {"objective", "absolute"},
                        {"n_estimators", 1},
                        {"learning_rate", 1}};
  EXPECT_EQ(train(context(), table, options).predict(context(), table), std::vector<double>(4, 3));
}

TEST(Features, ConstrainedQuantilesNeitherFallNorCross) {
  const std::vector<double> x = grid(2000, 0.01);
  std::vector<double> y = x;
  for (double& value : y) value *= std::sin(value);
  for (const char* objective : {"quantile", "regression", "huber"}) {
    const size_t width = objective[0] == 'q' ? 3 : 1;
    const Model model = train(context(), table_of({{"x", x}, {"y", y}}),
                              {{"target", "y"},
                               {"objective", objective},
                               {"alpha", width == 3 ? "0.49,0.5,0.9" : "1"},
                               {"monotone_constraints", "1"},
                               {"n_estimators", 40},
                               {"min_child_samples", 1}});
    const std::vector<double> found =
        model.predict(context(), table_of({{"x", grid(5000, 0.0041)}}));
    for (size_t i = width; i < found.size(); ++i) {
      ASSERT_GE(found[i], found[i - width]) << objective;
      ASSERT_TRUE(i % width == 0 || found[i] >= found[i - 1]);
    }
    EXPECT_GT(found.back(), found[width - 1] + 1);
  }
}

TEST(Features, PathsKeepToOneInteractionGroup) {
  const Recipe recipe;
  const Model model = train(
      context(), make_table(recipe),
      options_for(recipe, {{"n_estimators", 60}, {"interaction_constraints", "[x0,x2],[1,3]"}}));
  std::set<uint32_t> used;
  for (const Tree& tree : forest_of(model).trees) {
    for (const Node& node : tree.nodes) {
      used.insert(node.feature);
      EXPECT_EQ(node.feature % 2, tree.nodes[0].feature % 2);
    }
  }
  EXPECT_EQ(used, (std::set<uint32_t>{0, 1, 2, 3}));
}

TEST(Features, DepthwiseGrowthFillsEachLevel) {
  const Recipe recipe{.rows = 20000};
  const Table table = make_table(recipe);
  const auto predictions = [&](const Options& options) {
    return train(context(), table, options_for(recipe, options).set("n_estimators", 2))
        .predict(context(), table);
  };
  const std::vector<double> levels = predictions({{"grow_policy", "depthwise"}, {"num_leaves", 8}});
  EXPECT_EQ(levels, predictions({{"max_depth", 3}}));
  EXPECT_NE(levels, predictions({{"num_leaves", 8}}));
}

TEST(Features, SparseColumnsGiveTheModelOfDenseOnes) {
  const std::vector<Options> settings{
      {{"num_leaves", 63}, {"min_child_samples", 1}},
      {{"reg_lambda", 30}, {"reg_alpha", 2}, {"subsample", 0.2}, {"colsample_bytree", 0.5}},
      {{"extra_trees", true}, {"colsample_bynode", 0.5}, {"min_child_samples", 5}},
      {{"objective", "absolute"}, {"monotone_constraints", "11:1,14:-1"}},
      {{"drop", "0,1,2,3,4,5,6,7,8,9"}},
      {{"zero_as_missing", true}, {"num_leaves", 63}, {"min_child_samples", 2}},
      {{"zero_as_missing", true}, {"extra_trees", true}, {"min_data_in_bin", 3}},
      {{"zero_as_missing", true},
       {"monotone_constraints", "8:1,10:-1,11:1,13:-1,14:-1,20:1"},
       {"num_leaves", 99},
       {"min_child_samples", 3}},
      {{"path_smooth", 10},
       {"max_delta_step", 2},
       {"min_data_in_bin", 5},
       {"subsample_for_bin", 3000}},
      {{"feature_contri", "0:0.1,1:0,14:5,20:30,27:0"},
       {"monotone_constraints", "13:1,20:1"},
       {"monotone_penalty", 2},
       {"min_split_gain", 1}},
  };
  for (size_t index = 0; index < settings.size(); ++index) {
    const SparseAndDense tables =
        sparse_and_dense(index == 4 ? 66000 : 4000, index == 4 ? 30 : 200, index);
    Options options = settings[index];
    options.set("target", "y").set("n_estimators", 4);
    const Model model = train(context(), tables.dense, options);
    EXPECT_EQ(train(Context(3), tables.sparse, options, {tables.sparse}).to_bytes(),
              model.to_bytes())
        << index;
    EXPECT_EQ(model.predict(context(), tables.sparse), model.predict(context(), tables.dense));
  }
}

TEST(Features, FiveRoundsAndFiveMoreAreTen) {
  const Recipe recipe{.classes = 3, .missing = 0.1, .categories = true};
  const Table table = make_table(recipe);
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("five-{}.gf", getpid());
  Options options =
      options_for(recipe, {{"subsample", 0.5}, {"subsample_freq", 3}, {"colsample_bytree", 0.5}});
  train(context(), table, options.set("n_estimators", 5)).save(path);
  EXPECT_EQ(train(context(), table, {{"init_model", path}, {"n_estimators", 5}}).to_bytes(),
            train(context(), table, options.set("n_estimators", 10)).to_bytes());
  EXPECT_FAILS(train(context(), table, {{"init_model", path}, {"objective", "poisson"}}),
               "cannot train on");
  std::filesystem::remove(path);
}

TEST(Features, ACustomLossEqualsTheBuiltInOne) {
  const Table table =
      table_of({{"x", grid(300, 1)}, {"y", grid(300, 0.5)}, {"zero", grid(300, 0)}});
  Custom custom;
  custom.loss = [](const Custom::Rows& rows, std::span<double> gradients,
                   std::span<double> hessians) {
    for (size_t row = 0; row < rows.count; ++row) {
      gradients[row] = rows.values[row] - rows.targets[row];
      hessians[row] = 1;
    }
  };
  int calls = 0;
  custom.metrics = [&](const Custom::Rows&) {
    return std::vector<Score>{{"", "peak", -std::fabs(++calls - 7.0), true}};
  };
  Options options{
      {"target", "y"}, {"n_estimators", 50}, {"early_stopping_rounds", 3}, {"init_score", "zero"}};
  const Table valid = table_of({{"x", grid(30, 1)}, {"y", grid(30, 2)}, {"zero", grid(30, 0)}});
  const std::vector<double> found =
      train(context(), table, options, {valid}, custom).predict(context(), table);
  const std::vector<double> expected =
      train(context(), table, options.set("n_estimators", 7), {valid}).predict(context(), table);
  for (size_t row = 0; row < found.size(); ++row) ASSERT_NEAR(found[row], expected[row], 1e-6);
  custom.loss = [](const Custom::Rows&, std::span<double>, std::span<double> hessians) {
    hessians[5] = -1;
  };
  EXPECT_FAILS(train(context(), table, options, {table}, custom), "row 5");
}

TEST(Features, FoldsKeepGroupsWhole) {
  // The target is noise that a group shares, and the feature gives the group away.
  std::mt19937 random(1);
  const auto noise = random_values<double>(random, 50, -100, 100);
  const auto group = random_values<double>(random, 2000, 0, 49);
  std::vector<double> y = group;
  for (double& value : y) value = noise[static_cast<size_t>(value)];
  const Table table = table_of({{"x", group}, {"g", group}, {"y", y}});
  Options options{{"target", "y"}, {"n_estimators", 50}, {"metric", "r2"}, {"drop", "g"}};
  const std::vector<Score> mixed = cross_validate(context(), table, options, 4);
  ASSERT_EQ(mixed.size(), 6);
  EXPECT_EQ(mixed[4].set, "mean");
  EXPECT_GT(mixed[4].value, 0.9);
  EXPECT_LT(cross_validate(context(), table, options.set("group", "g"), 4)[4].value, 0.1);
  EXPECT_FAILS(cross_validate(context(), table, options, 51), "no more than there are");
}

TEST(Features, BadSettingsAreNamed) {
  const Table table = table_of({{"x", grid(60, 1)}, {"y", grid(60, -1)}});
  const std::vector<std::pair<Options, const char*>> cases{
      {{{"objective", "poisson"}}, "row 1: the target is '-1'"},
      {{{"objective", "gamma"}}, "row 0"},
      {{{"objective", "cross_entropy"}}, "probability"},
      {{{"objective", "lambdarank"}}, "--group"},
      {{{"objective", "quantile"}, {"alpha", "0.9,0.1"}}, "ascending"},
      {{{"objective", "quantile"}, {"alpha", 1}}, "below 1"},
      {{{"monotone_constraints", "1,0"}}, "one for each"},
      {{{"monotone_constraints", "z:1"}}, "no column 'z'"},
      {{{"interaction_constraints", "[x"}}, "lists of features"},
      {{{"class_weight", "balanced"}}, "classes"},
      {{{"metric", "ndcg"}}, "does not suit"},
      {{{"boosting_type", "goss"}, {"subsample", 0.5}}, "leave out subsample"},
      {{{"init_score", "y"}}, "named twice"},
  };
  for (const auto& one : cases)
    EXPECT_FAILS(train(context(), table, Options(one.first).set("target", "y")), one.second);
  const std::vector<int64_t> offsets{0, 1};
  EXPECT_FAILS(Table().add_sparse({"a"}, offsets, std::vector<int32_t>{1}, std::vector<double>{1}),
               "indices[0]");
  EXPECT_FAILS(Table().add_sparse({"a"}, offsets, std::vector<int32_t>{}, std::vector<double>{}),
               "offsets");
}

}  // namespace
}  // namespace gradfold
