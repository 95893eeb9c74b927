#include "api/fit.h"

#include <algorithm>

#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

std::string inferred_objective(const std::vector<std::string>& labels, Options options = {}) {
  std::string text = "x,y\n";
  for (size_t row = 0; row < 40; ++row)
    text += std::to_string(row) + "," + labels[row % labels.size()] + "\n";
  const Table table = parse_csv(Context(1), "t.csv", text, {});
  const Model model = train(Context(1), table, options.set("target", "y").set("n_estimators", 1));
  return state_of(model).options.loss.objective;
}

TEST(Task, IsInferredFromTheTarget) {
  EXPECT_EQ(inferred_objective({"no", "yes"}), "binary");
  EXPECT_EQ(inferred_objective({"True", "FALSE", "true"}), "binary");
  EXPECT_EQ(inferred_objective({"-1", "1"}), "binary");
  EXPECT_EQ(inferred_objective({"a", "b", "c"}), "multiclass");
  EXPECT_EQ(inferred_objective({"0", "1", "2"}), "multiclass");
  EXPECT_EQ(inferred_objective({"1", "2", "6"}), "regression");
  EXPECT_EQ(inferred_objective({"0.5", "1", "2"}), "regression");
  EXPECT_EQ(inferred_objective({"0", "1"}, {{"objective", "regression"}}), "regression");
  EXPECT_EQ(inferred_objective({"1", "2", "6"}, {{"objective", "multiclass"}}), "multiclass");
  EXPECT_FAILS(inferred_objective({"10", "20", "30"}), "set --objective");
  EXPECT_FAILS(inferred_objective({"a", "b", "c"}, {{"objective", "binary"}}), "needs two classes");
  EXPECT_FAILS(inferred_objective({"a", "b"}, {{"objective", "regression"}}), "must hold numbers");
}

TEST(Fit, EarlyStoppingKeepsTheBestRound) {
  for (const char* metric : {"logloss", "auc"}) {
    const Recipe recipe{.rows = 500, .classes = 2, .missing = 0.1, .categories = true};
    Recipe other = recipe;
    other.seed = 2;
    const Table valid = make_table(other);
    Context context(2);
    std::vector<double> history;
    context.on_progress = [&](const Progress& progress) {
      history.push_back(progress.scores.front().value);
      return true;
    };
    const Options options{{"n_estimators", 500}, {"early_stopping_rounds", 7}, {"metric", metric}};
    const Fit result =
        fit(context, make_table(recipe), make_request(options_for(recipe, options)), {valid});
    const auto best = metric[0] == 'a' ? std::max_element(history.begin(), history.end())
                                       : std::min_element(history.begin(), history.end());
    EXPECT_EQ(result.rounds, best - history.begin() + 1);
    EXPECT_EQ(history.size(), result.rounds + 7);
    EXPECT_EQ(result.model.evaluate(context, valid, options).front().value, *best);
  }
}

TEST(Fit, AnAutomaticFitsScoreIsHonest) {
  Recipe recipe{.rows = 2000, .classes = 3};
  const Fit automatic =
      fit(Context(2), make_table(recipe), make_request(options_for(recipe, {})), {});
  EXPECT_EQ(automatic.record.scores.front().set, "held_out");
  recipe.rows = 20000;  // the same rows first, and then nine times as many new ones
  const double seen =
      automatic.model.evaluate(Context(2), make_table({.rows = 2000, .classes = 3})).front().value;
  const double fresh =
      (10 * automatic.model.evaluate(Context(2), make_table(recipe)).front().value - seen) / 9;
  EXPECT_NEAR(automatic.record.scores.front().value, fresh, 0.06 * fresh);
  EXPECT_LT(seen, 0.9 * fresh);
}

TEST(Fit, RareClassesDoNotDiverge) {
  const Recipe recipe{.rows = 20000, .classes = 2, .logit_shift = -8};
  const Table table = make_table(recipe);
  const auto loss = [&](int rounds, double rate) {
    const Model model = train(
        Context(), table, options_for(recipe, {{"n_estimators", rounds}, {"learning_rate", rate}}));
    return model.evaluate(Context(), table).front().value;
  };
  EXPECT_LT(loss(30, 0.3), loss(1, 1e-9) / 2);
}

TEST(Fit, TheCallerCanStopIt) {
  const Recipe recipe;
  Context context(2);
  context.on_progress = [](const Progress& progress) { return progress.step < 3; };
  EXPECT_EQ(fit(context, make_table(recipe),
                make_request(options_for(recipe, {{"n_estimators", 50}})), {})
                .rounds,
            3);
  EXPECT_LE(fit(context, make_table(recipe), make_request(options_for(recipe, {})), {}).rounds,
            3 * 8);  // in each fold
}

TEST(Fit, RefusesWhatItCannotDo) {
  const Context context(1);
  const Table table = table_of({{"x", {0, 1, 2}}, {"y", {0, 1, 5}}});
  Options options{{"target", "y"}, {"n_estimators", 200}, {"min_child_samples", 1}};
  EXPECT_FAILS(train(context, table, {}), "--target");
  EXPECT_FAILS(train(context, table, Options(options).set("drop", "x")), "no column to learn from");
  EXPECT_FAILS(train(context, table, Options(options).set("early_stopping_rounds", 3)),
               "needs a validation set");
  EXPECT_FAILS(train(context, table, Options(options).set("learning_rate", 50)), "diverged");
  EXPECT_FAILS(train(context, table, options.set("objective", "multiclass"),
                     {table_of({{"x", {0}}, {"y", {4}}})}),
               "row 0: the label '4' is not a class");
}

}  // namespace
}  // namespace gradfold
