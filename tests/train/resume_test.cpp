#include <unistd.h>

#include <filesystem>

#include "chess/playouts.h"
#include "chess/writer.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "model/file/safetensors.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using testing::make_table;
using Train = std::function<Model(const Context&, const Options&)>;

class Resume : public ::testing::Test {
 protected:
  ~Resume() override { std::filesystem::remove(path_); }

  // Cancels the run again and again, each time further on, until it gets through.
  void expect_same_bytes(const Options& options, const Train& train, size_t stops = 10) {
    size_t polls = 0;
    Context counting(1);
    counting.should_cancel = [&] { return ++polls == 0; };
    std::filesystem::remove(path_);
    const Options resuming = merged(options, {{"checkpoint", stem_}, {"resume", true}});
    const std::vector<std::byte> expected = train(counting, resuming).to_bytes();
    ASSERT_EQ(expected, train(Context(2), options).to_bytes());
    size_t saved = 0;
    for (size_t stop = 1; stop <= stops; ++stop) {
      std::filesystem::remove(path_);
      for (const size_t allowed : {polls * stop / (stops + 1), polls / (stops + 1)}) {
        Context context(1);
        context.should_cancel = [left = allowed]() mutable { return left == 0 || --left == 0; };
        ::testing::AssertionResult interrupted =
            testing::fails_with("interrupted", [&] { train(context, resuming); });
        ASSERT_TRUE(interrupted || allowed == polls / (stops + 1));
      }
      saved += std::filesystem::exists(path_) && !load(path_).feature_names().empty() ? 1 : 0;
      ASSERT_EQ(train(Context(3), resuming).to_bytes(), expected) << stop;
    }
    EXPECT_GE(saved, std::min<size_t>(stops / 2, 3));  // the first stops come before any step
  }

  static Train on(const Table& table, const std::vector<Table>& valid = {}) {
    return [=](const Context& context, const Options& options) {
      return train(context, table, options, valid);
    };
  }

  const std::string stem_ = fmt::format("{}resume-{}", ::testing::TempDir(), getpid());
  const std::string path_ = stem_ + "-checkpoint.gf";
};

TEST_F(Resume, TreesWithEveryFeature) {
  for (const auto& [name, table, options] : testing::feature_cases()) {
    SCOPED_TRACE(name);
    expect_same_bytes(Options(options).set("n_estimators", 8), on(table), 2);
  }
}

TEST_F(Resume, TreesWithSamplingCategoriesAndEarlyStopping) {
  const Options options{{"target", "y"},           {"n_estimators", 200},
                        {"learning_rate", 0.4},    {"early_stopping_rounds", 4},
                        {"subsample", 0.3},        {"subsample_freq", 3},
                        {"colsample_bytree", 0.7}, {"extra_trees", true},
                        {"min_child_samples", 2}};
  expect_same_bytes(options,
                    on(make_table({.classes = 3, .missing = 0.2, .categories = true}),
                       {make_table({.rows = 300, .classes = 3, .categories = true, .seed = 2})}),
                    6);
}

TEST_F(Resume, AnAutomaticFit) {
  expect_same_bytes({{"target", "y"}, {"learning_rate", 0.5}},
                    on(make_table({.rows = 300, .missing = 0.1, .categories = true})), 6);
}

// A round is saved when the next begins, so only a save among the nets can hold the last one.
TEST_F(Resume, ACheckpointThatFallsDueAmongTheNetsOfABlendIsWritten) {
  int rounds = 0;
  std::optional<int> unsaved_after_nets;
  Context context(2);
  context.on_progress = [&](const Progress& progress) {
    rounds = progress.step;
    return true;
  };
  context.on_note = [&](const std::string& text) {
    if (unsaved_after_nets || !text.starts_with("chose")) return;
    const auto runs = TensorFile::parse(read_file(path_)).get<uint32_t>("state:runs");
    unsaved_after_nets = rounds - static_cast<int>(runs.back());
  };
  train(
      context, make_table({.rows = 100}),
      {{"target", "y"}, {"learning_rate", 0.5}, {"checkpoint", stem_}, {"checkpoint_seconds", 0}});
  EXPECT_EQ(unsaved_after_nets, 0);
}

TEST_F(Resume, NetsOnATable) {
  const Table table = make_table({.rows = 150, .classes = 2, .categories = true});
  const Options options{{"target", "y"}, {"net", "mlp"}, {"batch_size", 64}};
  expect_same_bytes(merged(options, {{"epochs", 3}, {"schedule", "cosine"}, {"freeze", "hidden2"}}),
                    on(table));
  expect_same_bytes(merged(options, {{"epochs", 3}, {"epoch_size", 100}, {"optimizer", "sgd"}}),
                    on(table));
  expect_same_bytes(merged(options, {{"early_stopping_rounds", 2}, {"learning_rate", 0.01}}),
                    on(table), 6);
}

TEST_F(Resume, AChessNetWithSharedWeights) {
  const std::string file = stem_ + ".binpack";
  chess::PositionWriter writer(file, chess::Format::kBinpack);
  for (chess::Record record : chess::random_games(900, 1)) {
    record.score = static_cast<int>(writer.records() % 300);
    writer.add(record);
  }
  writer.commit();
  const char* net = R"(layer = [
    {name = "board", type = "chess", features = "halfkp"},
    {type = "sparse", input = ["board.mover", "board.other"], size = 4, factorise = true},
    {type = "dense", size = 1}])";
  expect_same_bytes({{"net", net},
                     {"epochs", 2},
                     {"batch_size", 128},
                     {"shuffle_buffer", 300},
                     {"schedule", "cosine"},
                     {"clip", 0.05}},
                    [&](const Context& context, const Options& options) {
                      return train_chess(context, {file}, options, {file});
                    });
  std::filesystem::remove(file);
}

TEST_F(Resume, AFinishedRunTakesMoreStepsButNoOtherChange) {
  const Table table = make_table({.rows = 200});
  for (const auto& [family, length] : {std::pair(Options{{"subsample", 0.5}}, "n_estimators"),
                                       {Options{{"net", "mlp"}}, "epochs"}}) {
    const Options plain = merged(family, {{"target", "y"}, {length, 5}});
    const Options resuming = merged(plain, {{"checkpoint", stem_}, {"resume", true}});
    const Context context(2);
    std::filesystem::remove(path_);
    train(context, table, Options(resuming).set(length, 3).set("keep_checkpoint", true));
    EXPECT_EQ(train(context, table, resuming).to_bytes(), train(context, table, plain).to_bytes());
    EXPECT_FAILS(train(context, table, Options(resuming).set(length, 2)),
                 "was 3 there, and is 2 here");
    EXPECT_FAILS(train(context, table, Options(resuming).set("seed", 1)),
                 "random_state was unset there");
    EXPECT_FAILS(train(context, make_table({.rows = 200, .seed = 2}), resuming),
                 "its training data is not the same");
    EXPECT_FAILS(train(context, table, resuming, {table}), "its validation data is not the same");
    EXPECT_FAILS(train(context, table, Options(plain).set("resume", true)), "need checkpoint");
  }
}

}  // namespace
}  // namespace gradfold
