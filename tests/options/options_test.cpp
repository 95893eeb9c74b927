#include "options/declarations.h"
#include "support/checks.h"

namespace gradfold {
namespace {

TEST(Options, TakeTextNumbersAndOtherNames) {
  const FitSpec options = parse_options({{"num_leaves", "63"},
                                         {"subsample", 1},
                                         {"seed", 7},
                                         {"max_bin", 15.0},
                                         {"memory", "2k"},
                                         {"metric", "binary_logloss, AUC"}});
  EXPECT_EQ(*options.trees.num_leaves, 63);
  EXPECT_EQ(*options.trees.subsample, 1);
  EXPECT_EQ(*options.training.random_state, 7);
  EXPECT_EQ(*options.trees.max_bin, 15);
  EXPECT_EQ(*options.trees.memory, 2048);
  EXPECT_EQ(*options.loss.metric, (TextList{"logloss", "auc"}));
  EXPECT_EQ(*options.training.learning_rate, 0.1);
  EXPECT_TRUE(options.trees.subsample.is_set());
  EXPECT_FALSE(options.training.learning_rate.is_set());
}

TEST(Options, ChoicesBecomeTheirEnumerators) {
  const FitSpec options = parse_options({{"boosting", "random_forest"},
                                         {"data_sample_strategy", "goss"},
                                         {"grow_policy", "depthwise"},
                                         {"histogram_layout", "columns"},
                                         {"header", "false"},
                                         {"optimizer", "adagrad"},
                                         {"schedule", "cosine"}});
  EXPECT_EQ(*options.trees.boosting_type, Boosting::kRandomForest);
  EXPECT_EQ(*options.trees.data_sample_strategy, Sampling::kGoss);
  EXPECT_EQ(*options.trees.grow_policy, GrowPolicy::kDepthwise);
  EXPECT_EQ(*options.trees.histogram_layout, BinLayout::kColumns);
  EXPECT_EQ(*options.reading.header, HasHeader::kNo);
  EXPECT_EQ(*options.net.optimizer, NetOptimizer::kAdagrad);
  EXPECT_EQ(*options.net.schedule, Schedule::kCosine);
}

TEST(Options, EveryDefaultIsAValueThatItsOptionTakes) {
  for (const DeclaredOption& option : declared_options()) {
    if (option.default_text().empty()) continue;
    EXPECT_EQ(option.text_in(parse_options({{std::string(option.name), option.default_text()}})),
              option.default_text());
  }
}

TEST(Options, RefuseBadNamesAndValues) {
  EXPECT_FAILS(Options().set("num_leafs", 3), "did you mean 'num_leaves'");
  EXPECT_FAILS(Options().set("num_leaves", 1), "from 2");
  EXPECT_FAILS(Options().set("num_leaves", 2.5), "whole number");
  EXPECT_FAILS(Options().set("learning_rate", 0), "above 0");
  EXPECT_FAILS(Options().set("learning_rate", "nan"), "got 'nan'");
  EXPECT_FAILS(Options().set("reg_lambda", "inf"), "got 'inf'");
  EXPECT_FAILS(Options().set("objective", "hinge"), "one of regression, absolute, huber");
}

TEST(Options, OnlyModelOptionsAreStored) {
  const auto stored = options_as_text(
      stored_options(parse_options({{"histogram_layout", "rows"}, {"sep", ";"}}), kTrees));
  EXPECT_EQ(stored, options_as_text(stored_options({}, kTrees)));
  EXPECT_EQ(stored.at("num_leaves"), "31");
}

}  // namespace
}  // namespace gradfold
