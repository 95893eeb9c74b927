#include <cmath>

#include "api/fit.h"
#include "core/internals.h"
#include "interchange/foreign.h"
#include "model/file/model_file.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"
#include "train/trees/stepper.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {
namespace {

using namespace testing;

// It splits on the first feature, and its right leaf reads the third, on which nothing splits.
ModelParts linear_stump() {
  const Tree tree{.nodes = {{.feature = 0, .threshold = 0, .left = ~0, .right = ~1}},
                  .leaves = {{.value = -1}, {.value = 1}},
                  .linear = {{.constant = -2}, {10, {2, 0}, {3, 0.5}}}};
  const Field kind{"kind", FieldType::kCategory, {"x"}};
  ModelParts parts;
  parts.schema.features = {Field{"a"}, kind, Field{"b"}};
  parts.forest = {{100}, {tree}};
  return parts;
}

TEST(LinearLeaves, GiveTheirPlainValueWhereTheSumIsNotFinite) {
  const Model model = load(make_model(linear_stump()).to_bytes());
  const std::vector<double> a{-1, 2, 2, 2, 2};
  const std::vector<double> b{NAN, 4, NAN, HUGE_VAL, 1e308};
  const std::vector<double> expected{98, 123, 101, 101, 101};
  const Table table = table_of({{"a", a}, {"kind", std::vector<double>(5, NAN)}, {"b", b}});
  EXPECT_EQ(model.predict(Context(1), table), expected);
  for (size_t row = 0; row < a.size(); ++row) {
    std::vector<double> out(1);
    model.predict(std::vector{a[row], 0.0, b[row]}, out);
    EXPECT_EQ(out[0], expected[row]);
  }
}

TEST(LinearLeaves, AreCheckedInAFile) {
  const TensorFile good = model_tensors(make_model(linear_stump()));
  const auto load_with = [&]<class T>(const char* tensor, const std::vector<T>& values) {
    TensorFile file = good;
    file.put(tensor, values);
    parse_model(file.serialise(), "m");
  };
  using Counts = std::vector<uint32_t>;
  EXPECT_FAILS(load_with("linear.features", Counts{3, 0}), "does not fit the features");
  EXPECT_FAILS(load_with("linear.features", Counts{1, 0}), "does not fit the features");
  EXPECT_FAILS(load_with("linear.feature_count", Counts{UINT32_MAX, 3}), "linear.features has 2");
  EXPECT_FAILS(load_with("linear.slopes", std::vector{1.0}), "linear.slopes has 1");
  EXPECT_FAILS(load_with("linear.slopes", std::vector{1.0, HUGE_VAL}), "not finite");
  EXPECT_FAILS(load_with("linear.constant", std::vector{1.0, HUGE_VAL}), "not finite");
  EXPECT_FAILS(load_with("trees.linear", std::vector<uint8_t>{0}), "linear.constant has 2");
  EXPECT_FAILS(load_with("trees.linear", std::vector<uint8_t>{1, 1}), "trees.linear has 2");
}

TEST(LinearLeaves, KeepTheCodesOfLevelsThatTheyMultiply) {
  ModelParts parts = linear_stump();
  parts.schema.features[2] = {"b", FieldType::kCategory, {"low", "high"}, true};
  forget_unused_labels(parts.schema, parts.forest);
  EXPECT_EQ(parts.schema.features[2].labels, (std::vector<std::string>{"low", "high"}));
  relabel(parts.schema, parts.forest, 2, {"low", "high", "top"});
  EXPECT_FAILS(relabel(parts.schema, parts.forest, 2, {"low", "middle", "high", "top"}),
               "must come after");
}

TEST(LinearLeaves, TrainingScoresFollowDroppedRoundsAndChangedOptions) {
  const Context context(2);
  const Table table = make_table({.rows = 5000, .classes = 2, .missing = 0.1});
  const Options options{{"target", "y"}, {"objective", "binary"}, {"linear_tree", true}};
  const Dataset dataset(context, table, {{"target", "y"}});
  const DatasetState& binned = Internals::state(dataset);
  FitRequest request{parse_options(options)};
  request.bins = binned.bins;
  Stepper stepper(context, table, binned.schema, request, 2, {{&table, RowSet(table.rows()), {}}});
  for (const Options& change : {Options{{"linear_lambda", 1}}, Options{{"min_split_gain", 1e9}},
                                Options{{"neg_bagging_fraction", 0.2}}, Options{}}) {
    stepper.step();
    stepper.change(parse_options(merged(change, options)));
  }
  stepper.step();
  const Model model = stepper.model();
  ASSERT_EQ(state_of(model).forest.trees.size(), 4);
  const std::vector<double> raw = model.predict(context, table, Output::kRaw);
  for (size_t row = 0; row < raw.size(); ++row) {
    ASSERT_NEAR(stepper.training_scores()[row], raw[row], 1e-12);
    ASSERT_NEAR(stepper.watched_scores(0)[row], raw[row], 1e-12);
  }
  EXPECT_FAILS(stepper.change(parse_options(merged({{"linear_tree", false}}, options))),
               "cannot change");
}

}  // namespace
}  // namespace gradfold
