// Small inputs with known answers, each a fault that users have met elsewhere.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;
using Values = std::vector<double>;

// One round at full rate, with leaves of one row.
Options exact(Options options = {}) {
  return options.set("target", "y")
      .set("objective", "regression")
      .set("n_estimators", 1)
      .set("learning_rate", 1)
      .set("min_child_samples", 1);
}

Model fit(const Table& table, const Options& options = exact()) {
  return train(Context(2), table, options);
}

Table csv(std::string_view text) { return parse_csv(Context(1), "t.csv", text, {}); }

void expect_predictions(const Model& model, const Table& table, const Values& expected) {
  const Values predicted = model.predict(Context(1), table);
  ASSERT_EQ(predicted.size(), expected.size());
  for (size_t row = 0; row < expected.size(); ++row)
    EXPECT_NEAR(predicted[row], expected[row], 1e-6) << "row " << row;
}

TEST(Cases, InfinityIsAValueAndNanIsMissing) {
  const Table table = table_of({{"x", {0, 1, HUGE_VAL, NAN, NAN}}, {"y", {0, 0, 0, 1, 1}}});
  expect_predictions(fit(table), table, {0, 0, 0, 1, 1});
  const Table ends = table_of({{"x", {-HUGE_VAL, 0, HUGE_VAL, NAN}}, {"y", {1, 2, 3, 4}}});
  expect_predictions(fit(ends), ends, {1, 2, 3, 4});
}

TEST(Cases, ConstantFeaturesPredictTheMean) {
  const Table table = table_of({{"a", {7, 7, 7}}, {"b", {NAN, NAN, NAN}}, {"y", {1, 2, 6}}});
  expect_predictions(fit(table), table, {3, 3, 3});
}

TEST(Cases, OneHugeWeightLeavesOneSplitAndNoError) {
  Values x(1000);
  for (size_t row = 0; row < x.size(); ++row) x[row] = row % 2 == 0 ? 1 : -1;
  Values weights(x.size(), 1);
  weights[0] = 1e6;
  Values noise(x.size());
  for (size_t row = 0; row < x.size(); ++row) noise[row] = static_cast<double>(row * 37 % 101);
  const Table table = table_of({{"x", x}, {"noise", noise}, {"y", x}, {"w", weights}});
  const Model model = fit(table, exact({{"weight", "w"}}).set("min_child_samples", 20));
  EXPECT_EQ(state_of(model).forest.trees.front().nodes.size(), 1);
  expect_predictions(model, table, x);
}

TEST(Cases, OneClassIsAnError) {
  EXPECT_FAILS(fit(table_of({{"x", {0, 1}}, {"y", {1, 1}}}), exact().set("objective", "binary")),
               "only one class");
}

TEST(Cases, BadTargetsAndWeightsNameTheirRow) {
  EXPECT_FAILS(fit(table_of({{"x", {0, 1, 2}}, {"y", {NAN, 5, 6}}})),
               "row 0: the target 'y' is missing");
  EXPECT_FAILS(fit(table_of({{"x", {0, 1, 2}}, {"y", {4, HUGE_VAL, 6}}})),
               "row 1: the target is 'inf'");
  for (const double weight : {-1.0, double{NAN}, HUGE_VAL}) {
    EXPECT_FAILS(fit(table_of({{"x", {0, 1, 2}}, {"y", {4, 5, 6}}, {"w", {1, 1, weight}}}),
                     exact({{"weight", "w"}})),
                 "row 2: the weight is");
  }
}

TEST(Cases, AFileLeavesOutRowsWithoutATarget) {
  Context context(1);
  std::string notes;
  context.on_note = [&](const std::string& note) { notes += note; };
  EXPECT_EQ(train(context, csv("x,y\n0,\n1,5\n2,6\n3,NA\n"), exact()).to_bytes(),
            fit(csv("x,y\n1,5\n2,6\n")).to_bytes());
  EXPECT_NE(notes.find("left out 2 rows"), std::string::npos) << notes;
}

TEST(Cases, ColumnsMatchByName) {
  const Model model =
      fit(table_of({{"a", {0, 0, 1, 1}}, {"b", {0, 1, 0, 1}}, {"y", {0, 1, 10, 11}}}));
  expect_predictions(model, table_of({{"b", {1, 0}}, {"extra", {5, 5}}, {"a", {0, 1}}}), {1, 10});
  EXPECT_FAILS(model.predict(Context(1), table_of({{"a", {0}}, {"c", {0}}})), "no column 'b'");
  EXPECT_FAILS(model.predict(Context(1), csv("a,b\nx,1\n")),
               "column 'a' must hold numbers, but has 'x'");
}

TEST(Cases, OddNamesSurviveSaving) {
  const Model model = fit(csv("\"d, km\",a[0] {b},größe \"x\",y\n1,2,3,4\n5,6,7,8\n"));
  EXPECT_EQ(load(model.to_bytes()).feature_names(),
            (std::vector<std::string>{"d, km", "a[0] {b}", "größe \"x\""}));
}

TEST(Cases, CategoriesMatchByLabelAndNotByCode) {
  const Model model = fit(csv("c,y\nred,1\ngreen,2\nblue,3\n"));
  const std::vector<int32_t> codes{0, 1};
  expect_predictions(model, Table().add("c", codes, {"blue", "red"}), {3, 1});
  expect_predictions(model, Table().add("c", codes, {"red", "blue", "pink"}), {1, 3});
}

TEST(Cases, MissingAndUnseenCategoriesTakeTheMissingRoute) {
  const Options options = exact({{"categorical", "c"}});
  const Table asked = table_of({{"c", {0, NAN, 9, -1}}});
  expect_predictions(fit(table_of({{"c", {0, 1, 2, NAN}}, {"y", {10, 20, 30, 70}}}), options),
                     asked, {10, 70, 70, 70});
  expect_predictions(fit(table_of({{"c", {0, 1, 2}}, {"y", {10, 20, 20}}}), options), asked,
                     {10, 20, 20, 20});
}

TEST(Cases, ManyCategoriesSplitIntoGroups) {
  Values c;
  Values y;
  for (int row = 0; row < 4000; ++row) {
    c.push_back(row % 40);
    y.push_back(row % 40 % 3 == 0 ? 1 : 0);
  }
  const Table table = table_of({{"c", c}, {"y", y}});
  expect_predictions(fit(table, exact({{"categorical", "c"}, {"num_leaves", 2}})), table, y);
}

TEST(Cases, IntegerWeightsEqualRepeatedRows) {
  const Table source = make_table({.rows = 700, .features = 2});
  std::mt19937 random(1);
  std::vector<std::pair<std::string, Values>> weighted{
      {"w", random_values<double>(random, 700, 0, 4)}};
  std::vector<std::pair<std::string, Values>> repeated;
  for (const std::string& name : source.names()) {
    weighted.emplace_back(name, values_of(source, name));
    Values& copies = repeated.emplace_back(name, Values()).second;
    for (size_t row = 0; row < 700; ++row) {
      copies.insert(copies.end(), static_cast<size_t>(weighted[0].second[row]),
                    weighted.back().second[row]);
    }
  }
  const Table table = table_of(repeated);
  const Options options = exact().set("n_estimators", 10).set("learning_rate", 0.3);
  expect_predictions(fit(table_of(weighted), Options(options).set("weight", "w")), table,
                     fit(table, options).predict(Context(1), table));
}

TEST(Cases, DatesAndBooleansAreNumbers) {
  const Model model =
      fit(csv("day,on,y\n2020-01-01,True,1\n2020-03-01,false,2\n2020-03-01,TRUE,4\n"));
  expect_predictions(model, csv("day,on\n2019-06-01T08:00,true\n2031-01-01,0\n"), {1, 2});
}

TEST(Cases, AForkedChildTrains) {
  const Recipe recipe{.rows = 20000};
  const Table table = make_table(recipe);
  const Options options = options_for(recipe, {{"n_estimators", 3}});
  const std::vector<std::byte> expected = fit(table, options).to_bytes();
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(fit(table, options).to_bytes() == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace gradfold
