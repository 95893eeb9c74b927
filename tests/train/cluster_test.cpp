#include "cluster/cluster.h"

#include <barrier>
#include <future>

#include "core/fail.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

using testing::make_table;
using Bytes = std::vector<std::byte>;

// Workers as threads of one process.
class Threads : public Collective {
 public:
  struct Room {
    explicit Room(size_t count) : barrier(static_cast<ptrdiff_t>(count)), slots(count) {}

    std::barrier<> barrier;
    std::vector<std::string> slots;
    std::atomic<bool> broken = false;
  };

  Threads(Room& room, size_t own_rank) : room_(room) {
    rank = own_rank;
    size = room.slots.size();
  }

  std::vector<std::string> all_gather(std::string_view own) override {
    room_.slots[rank] = own;
    room_.barrier.arrive_and_wait();
    if (room_.broken) fail("a worker was lost");
    std::vector<std::string> all = room_.slots;
    room_.barrier.arrive_and_wait();
    return all;
  }

  void reduce_scatter(std::span<int64_t> words, std::span<const size_t> cuts) override {
    const auto all = all_gather({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
    std::fill(words.begin(), words.end(), 0);
    for (const std::string& bytes : all) {
      for (size_t i = cuts[rank]; i < cuts[rank + 1]; ++i)
        words[i] += reinterpret_cast<const int64_t*>(bytes.data())[i];
    }
  }

 private:
  Room& room_;
};

using Job = std::function<Model(const Context& context, size_t rank)>;

void expect_on_workers(size_t count, const Bytes& expected, const Job& job) {
  Threads::Room room(count);
  std::vector<std::future<Bytes>> results(count);
  for (size_t rank = 0; rank < count; ++rank) {
    results[rank] = std::async(std::launch::async, [&, rank] {
      Context context(1);
      join_cluster(context, std::make_shared<Threads>(room, rank));
      try {
        return job(context, rank).to_bytes();
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
        room.broken = true;
        room.barrier.arrive_and_drop();
        return Bytes();
      }
    });
  }
  for (std::future<Bytes>& result : results) EXPECT_TRUE(result.get() == expected);
}

// Parts of random sizes go to random workers. The last gets none.
Table distribute(Table table, size_t rank, size_t workers, unsigned seed) {
  std::mt19937 random(seed);
  own_rows(table, 0, {});
  for (size_t first = 0, order = 0; first < table.rows(); ++order) {
    const size_t end = std::min(table.rows(), first + random() % (table.rows() / 3));
    if (random() % (workers - 1) == rank) own_rows(table, order, {first, end});
    first = end;
  }
  return table;
}

void expect_same_bytes(const Table& table, const Options& options,
                       const std::vector<Table>& valid = {}, const Custom& custom = {}) {
  expect_on_workers(3, train(Context(2), table, options, valid, custom).to_bytes(),
                    [&](const Context& context, size_t rank) {
                      std::vector<Table> parts(valid.size());
                      for (size_t index = 0; index < valid.size(); ++index)
                        parts[index] = distribute(valid[index], 2 - rank, 3, 2);
                      return train(context, distribute(table, rank, 3, 1), options, parts, custom);
                    });
}

TEST(Cluster, EveryFeatureGivesTheSameBytes) {
  for (const auto& [name, table, options] : testing::feature_cases()) {
    SCOPED_TRACE(name);
    expect_same_bytes(table, options);
  }
}

TEST(Cluster, WorkersAgreeOnScalesAndOnWhichSetsHoldTrainingRows) {
  const testing::Recipe recipe{.rows = 3000, .categories = true, .weight_decades = 9};
  const Table table = make_table(recipe);
  testing::Recipe sample = recipe;
  sample.rows = 300;
  testing::Recipe fresh = sample;
  fresh.seed = 2;
  Options options = testing::options_for(
      recipe, {{"n_estimators", 30}, {"early_stopping_rounds", 2}, {"learning_rate", 0.8}});
  options.set("objective", "huber").set("alpha", 0.01);
  const std::vector<Table> valid{table, make_table(sample), make_table(fresh)};
  EXPECT_TRUE(train(Context(2), table, options, valid).to_bytes() ==
              train(Context(2), table, options, {valid.back()}).to_bytes());
  expect_same_bytes(table, options, valid);
  expect_same_bytes(make_table({.rows = 300}), {{"target", "y"}, {"objective", "huber"}},
                    {make_table({.rows = 300})});
}

TEST(Cluster, EveryKindOfCellAndASampleForTheBins) {
  for (const size_t classes : {0, 2}) {
    const testing::Recipe recipe{
        .rows = classes > 0 ? 270'000U : 140'000U, .features = 3, .classes = classes};
    expect_same_bytes(make_table(recipe),
                      options_for(recipe, {{"n_estimators", 2}, {"num_leaves", 90}}));
  }
}

TEST(Cluster, EarlyStoppingOnAnyMetric) {
  const testing::Recipe recipe{
      .classes = 3, .missing = 0.1, .categories = true, .weight_decades = 2};
  for (const char* metric : {"logloss", "auc"}) {
    const Options options{{"n_estimators", 50},         {"learning_rate", 0.6},
                          {"early_stopping_rounds", 2}, {"metric", metric},
                          {"subsample", 0.3},           {"colsample_bytree", 0.5}};
    expect_same_bytes(make_table(recipe), options_for(recipe, options),
                      {make_table({.rows = 300, .classes = 3, .categories = true, .seed = 2})});
  }
}

TEST(Cluster, AnAutomaticFitWithDerivedFeatures) {
  std::string text = "id,day,shop,late,y\n";
  for (int row = 0; row < 400; ++row)
    text += fmt::format("{},2024-01-{:02},s{},{},{}\n", row, 1 + row % 28, row % 41,
                        row < 390 ? "" : "x", row < 200 || row % 41 < 9 ? "a" : "b");
  expect_same_bytes(parse_csv(Context(1), "t.csv", text, {}),
                    {{"target", "y"}, {"learning_rate", 0.9}, {"early_stopping_rounds", 2}});
}

TEST(Cluster, ABlendOfTreesAndNetsOnTextTimesAndGroups) {
  const Table table = testing::blending_table();
  Options options{{"target", "y"}, {"learning_rate", 0.9}, {"early_stopping_rounds", 2}};
  expect_same_bytes(table, options);
  options.set("time", "day").set("groups", "shop");
  EXPECT_FALSE(state_of(train(Context(2), table, options)).blend_nets.empty());
  expect_same_bytes(table, options);
}

TEST(Cluster, ACustomLossSeesEveryRow) {
  Custom custom;
  custom.loss = [](const Custom::Rows& rows, std::span<double> gradients,
                   std::span<double> hessians) {
    for (size_t row = 0; row < rows.count; ++row) {
      gradients[row] = rows.values[row] - rows.targets[row] + rows.targets[rows.count - 1 - row];
      hessians[row] = 1;
    }
  };
  expect_same_bytes(make_table({}), {{"target", "y"}, {"n_estimators", 3}}, {}, custom);
}

TEST(Cluster, ANetGivesTheSameBytes) {
  const Table table = make_table({.rows = 300, .classes = 2, .categories = true});
  const Options options{{"target", "y"}, {"net", "mlp"}, {"epochs", 1}};
  expect_on_workers(3, train(Context(2), table, options).to_bytes(),
                    [&](const Context& context, size_t) { return train(context, table, options); });
}

TEST(Memory, ACapNeverChangesTheBytes) {
  for (const auto& [name, table, options] : testing::feature_cases()) {
    Context context(2);
    std::string notes;
    context.on_note = [&](const std::string& note) { notes += note; };
    EXPECT_EQ(train(context, table, Options(options).set("memory", "1K")).to_bytes(),
              train(Context(2), table, options).to_bytes())
        << name;
    EXPECT_NE(notes.find("bins on disk"), std::string::npos);
  }
}

}  // namespace
}  // namespace gradfold
