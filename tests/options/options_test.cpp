#include "core/text.h"
#include "options/option_specs.h"
#include "support/checks.h"

namespace gradfold {
namespace {

TEST(Options, TakeTextNumbersAndOtherNames) {
  const Options options{{"num_leaves", "63"},
                        {"subsample", 1},
                        {"seed", 7},
                        {"max_bin", 15.0},
                        {"metric", "binary_logloss, AUC"}};
  EXPECT_EQ(get_integer(options, "num_leaves"), 63);
  EXPECT_EQ(get_real(options, "subsample"), 1);
  EXPECT_EQ(get_integer(options, "random_state"), 7);
  EXPECT_EQ(get_integer(options, "max_bin"), 15);
  EXPECT_EQ(get_list(options, "metric"), (std::vector<std::string>{"logloss", "auc"}));
  EXPECT_EQ(get_real(options, "learning_rate"), 0.1);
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
  const auto stored =
      options_as_text(resolved_model_options({{"histogram_layout", "rows"}, {"sep", ";"}}, kTrees));
  EXPECT_EQ(stored, options_as_text(resolved_model_options({}, kTrees)));
  EXPECT_EQ(stored.at("num_leaves"), "31");
}

TEST(Text, FindsInvalidUtf8) {
  EXPECT_EQ(find_invalid_utf8("aé€😀"), std::string::npos);
  for (const char* bad :
       {"a\xe9", "a\xc0\x80", "a\xed\xa0\x80", "a\xf4\x90\x80\x80", "a\xe2\x82"}) {
    EXPECT_EQ(find_invalid_utf8(bad), 1);
  }
}

}  // namespace
}  // namespace gradfold
