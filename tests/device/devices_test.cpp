// Each test runs the device kernels on the host, and on SYCL and CUDA where those can be opened.
#include <cmath>
#include <filesystem>
#include <map>

#include "backend.h"
#include "core/fail.h"
#include "core/internals.h"
#include "device/job.h"
#include "device/plugins.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/lazy_queue.h"
#include "support/options.h"
#include "support/tables.h"
#include "table/device_matrix.h"
#include "table/table_access.h"
#include "trees/forest/shapley_plan.h"

namespace gradfold {
namespace {

using namespace testing;

using HostDevice = Backend<LazyQueue>;

// The table's columns "x0" and on as one matrix on the device, by rows or by columns, with "y".
template <class T>
Table on_the_device(const Context& context, const Table& table, size_t features, bool by_rows) {
  const std::shared_ptr<Device>& device = Internals::device(context);
  const auto rows = static_cast<ptrdiff_t>(table.rows());
  DeviceArray array{.device = device,
                    .storage = sizeof(T) == 4 ? Storage::kFloat32 : Storage::kFloat64,
                    .value_bytes = sizeof(T),
                    .rows = table.rows(),
                    .columns = features,
                    .row_step = by_rows ? static_cast<ptrdiff_t>(features) : 1,
                    .column_step = by_rows ? 1 : rows};
  std::vector<T> values(table.rows() * features);
  std::vector<std::string> names;
  for (ptrdiff_t column = 0; names.size() < features; ++column) {
    const std::vector<double> own =
        values_of(table, names.emplace_back(fmt::format("x{}", column)));
    for (ptrdiff_t row = 0; row < rows; ++row)
      values[row * array.row_step + column * array.column_step] = static_cast<T>(own[row]);
  }
  const auto memory = std::make_shared<stream::Memory>(device->queue(), values.size() * sizeof(T));
  DeviceJob(*device).write(reinterpret_cast<T*>(memory->data()), values.data(), values.size());
  array.data = memory->data();
  array.owner = memory;
  Table there = table_of({{"y", values_of(table, "y")}});
  add_columns(there, device_columns(std::move(array), names, ColumnType::kNumber));
  return there;
}

class OnDevice : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    static auto& opened = *new std::map<std::string, std::shared_ptr<Device>>{
        // So little local memory that features take several panels, or fit none.
        {"host", std::make_shared<HostDevice>(0, 12 << 10)}};
    if (!opened.contains(GetParam())) {
      try {
        context.use_device(GetParam());
      } catch (const Error& error) {
        ASSERT_TRUE(GetParam() == "cuda" || std::getenv("CI") == nullptr) << error.what();
        GTEST_SKIP() << error.what();
      }
      opened[GetParam()] = Internals::device(context);
    }
    Internals::device(context) = opened[GetParam()];
    device().memory_cap = 0;
  }

  Device& device() const { return *device_of(context); }

  // Resident and, with a cap, in at least 10 batches.
  void expect_same_model(const Table& table, const Options& options, size_t cap,
                         const Custom& custom = {}) {
    const Model expected = train(cpu, table, options, {table}, custom);
    device().memory_cap = 0;
    EXPECT_EQ(train(context, table, options, {table}, custom).to_bytes(), expected.to_bytes());
    EXPECT_EQ(device().most_batches, 0);
    EXPECT_EQ(expected.predict(context, table), expected.predict(cpu, table));
    if (!has_linear_trees(state_of(expected).forest) && table.rows() < 10'000) {
      EXPECT_EQ(expected.explain(context, table), expected.explain(cpu, table));
    }
    if (cap == 0) return;
    device().memory_cap = cap;
    EXPECT_EQ(train(context, table, options, {table}, custom).to_bytes(), expected.to_bytes());
    EXPECT_GE(device().most_batches, 10);
    EXPECT_EQ(expected.predict(context, table, Output::kRaw),
              expected.predict(cpu, table, Output::kRaw));
  }

  void expect_same_model(const Recipe& recipe, const Options& options, size_t cap = 0) {
    expect_same_model(make_table(recipe), options_for(recipe, options), cap);
  }

  Context cpu{2};
  Context context{2};
};

TEST_P(OnDevice, PackedCellsAndCategories) {
  expect_same_model({.rows = 70001, .classes = 2, .missing = 0.05, .categories = true},
                    {{"n_estimators", 2}, {"num_leaves", 20}}, 700'000);
}

TEST_P(OnDevice, ThePenaltyOnManyCategories) {
  expect_same_model({.rows = 6000, .classes = 2, .categories = true},
                    {{"n_estimators", 2}, {"num_leaves", 40}, {"cat_penalty", 0.3}});
}

TEST_P(OnDevice, CountedCellsSamplesAndWideBins) {
  expect_same_model({.rows = 66000, .features = 4},
                    {{"n_estimators", 2},
                     {"num_leaves", 8},
                     {"subsample", 0.7},
                     {"reg_alpha", 1},
                     {"max_bin", 1000}},
                    550'000);
  expect_same_model({.rows = 9000, .features = 2}, {{"n_estimators", 2}, {"max_bin", 5000}});
}

TEST_P(OnDevice, SoftmaxWithWeights) {
  const Recipe recipe{.rows = 9000, .classes = 3, .categories = true, .weight_decades = 4};
  const Options options{{"n_estimators", 2},       {"num_leaves", 6},  {"subsample", 0.25},
                        {"colsample_bytree", 0.6}, {"cat_penalty", 0}, {"max_bin", 31}};
  expect_same_model(recipe, options, 150'000);
  const Table table = make_table(recipe);
  const Model model = train(cpu, table, options_for(recipe, options));
  EXPECT_EQ(model.evaluate(context, table).front().value, model.evaluate(cpu, table).front().value);
}

TEST_P(OnDevice, EveryObjectiveAndMode) {
  for (const FeatureCase& one : feature_cases()) {
    SCOPED_TRACE(one.name);
    expect_same_model(one.table, one.options, 0);
  }
}

TEST_P(OnDevice, ABlendHasItsNetsOnTheHost) {
  const Table table = blending_table();
  const Options options{{"target", "y"}, {"learning_rate", 0.9}, {"early_stopping_rounds", 1}};
  const Model model = train(context, table, options);
  EXPECT_FALSE(state_of(model).blend_nets.empty());
  EXPECT_EQ(model.to_bytes(), train(cpu, table, options).to_bytes());
  EXPECT_EQ(model.predict(context, table), model.predict(cpu, table));
}

TEST_P(OnDevice, WideTablesAndDeepTrees) {
  expect_same_model({.rows = 1500, .features = 75, .classes = 2, .missing = 0.1},
                    {{"n_estimators", 2}, {"num_leaves", 12}, {"colsample_bytree", 0.3}});
  expect_same_model({.rows = 1500, .features = 33},
                    {{"n_estimators", 1},
                     {"num_leaves", 200},
                     {"min_child_samples", 1},
                     {"max_bin", 15},
                     {"max_bin_by_feature", "x1:300,x4:2,x32:700"}});
}

// With this cap the bins stay on the device, and the rest is streamed.
TEST_P(OnDevice, ResidentBinsBesideStreamedRows) {
  const Recipe recipe{.rows = 30000, .features = 4, .classes = 5};
  const Table table = make_table(recipe);
  const Options options =
      options_for(recipe, {{"n_estimators", 1}, {"num_leaves", 5}, {"subsample", 0.6}});
  device().memory_cap = 600'000;
  EXPECT_EQ(train(context, table, options).to_bytes(), train(cpu, table, options).to_bytes());
  EXPECT_GE(device().most_batches, 10);
}

TEST_P(OnDevice, AMatrixThatIsThereAlready) {
  const Recipe recipe{.rows = 3000, .classes = 3, .missing = 0.05};
  const Table table = make_table(recipe);
  const std::vector<Table> forms{on_the_device<float>(context, table, 6, true),
                                 on_the_device<double>(context, table, 6, false)};
  for (const Table& there : forms) {
    for (const Options& more : {Options{{"subsample_for_bin", 500}, {"drop", "x2"}},
                                Options{{"linear_tree", true}}, Options{{"class_weight", "0:0"}}}) {
      const Options options = merged(more, {{"target", "y"}, {"n_estimators", 2}});
      const Model model = train(context, there, options);
      EXPECT_EQ(model.to_bytes(), train(cpu, there, options).to_bytes());
      EXPECT_EQ(model.predict(context, there), model.predict(cpu, there));
    }
  }
  const Model model = train(cpu, table, options_for(recipe, {{"n_estimators", 2}}));
  EXPECT_EQ(model.explain(context, forms.back()), model.explain(cpu, table));
}

TEST_P(OnDevice, WhatTheCpuDoesIsNoted) {
  const Recipe recipe{.rows = 500};
  const Table table = make_table(recipe);
  std::vector<std::string> notes;
  context.on_note = [&](const std::string& text) {
    if (text.find("run on the CPU") != std::string::npos) notes.push_back(text.substr(0, 17));
  };
  const Model model = train(context, table, options_for(recipe, {{"n_estimators", 9}}));
  model.explain(context, table);
  EXPECT_TRUE(notes.empty());
  train(context, table, options_for(recipe, {{"n_estimators", 2}, {"boosting_type", "goss"}}));
  EXPECT_EQ(model.leaves(context, table), model.leaves(cpu, table));
  device().memory_cap = 20000;
  EXPECT_EQ(model.explain(context, table), model.explain(cpu, table));
  EXPECT_EQ(notes, (std::vector<std::string>{"the gradients and", "leaf searches run",
                                             "the explanations "}));
}

TEST_P(OnDevice, TooLittleMemoryIsAClearError) {
  const Recipe recipe;
  device().memory_cap = 20000;
  EXPECT_FAILS(train(context, make_table(recipe), options_for(recipe, {{"n_estimators", 1}})),
               "raise device_memory");
  EXPECT_FAILS(train(context, make_table(recipe), options_for(recipe, {{"net", "mlp"}})),
               "CPU only");
}

template <class T>
std::vector<T> all_passes(const Context& context, const ops::Reduction<T>& reduction,
                          size_t segments) {
  std::vector<T> results(segments * reduction.values.width);
  std::vector<T> gradient(results.size());
  for (size_t i = 0; i < gradient.size(); ++i) gradient[i] = static_cast<T>(i % 7) - 3;
  const bool extreme =
      reduction.reducer == ops::Reducer::kMax || reduction.reducer == ops::Reducer::kMin;
  std::vector<int64_t> argument(extreme ? results.size() : 0);
  ops::segment_reduce(context, reduction, results, argument);
  const auto append = [&](const auto& values) {
    results.insert(results.end(), values.begin(), values.end());
  };
  append(argument);
  if (reduction.indices) {
    const ops::RowGradient<T> rows = ops::segment_reduce_backward(context, reduction, gradient);
    append(rows.rows);
    append(rows.values);
  } else {
    std::vector<T> spread(reduction.values.rows * reduction.values.width);
    ops::segment_reduce_backward(context, reduction, gradient, spread);
    append(spread);
  }
  std::vector<T> weights(reduction.weights.size());
  if (!weights.empty()) ops::segment_weights_backward(context, reduction, gradient, weights);
  append(weights);
  return results;
}

template <class T>
void check_segments(const Context& cpu, const Context& context, size_t width, double tolerance) {
  constexpr size_t kEntries = 4000;
  constexpr size_t kSegments = 150;
  std::mt19937 random(1);
  std::vector<T> values = random_values<T>(random, kEntries * width, -50, 50);
  for (T& value : values) value /= 8;
  const auto weights = random_values<T>(random, kEntries, -3, 3);
  const auto indices = random_values<int32_t>(random, kEntries, 0, 99);
  auto ids = random_values<int32_t>(random, kEntries, -100, kSegments - 10);
  for (int32_t& id : ids) id = id < 0 ? 5 : id;  // one long segment, and some empty
  for (int form = 0; form < 3; ++form) {
    if (form == 2) std::sort(ids.begin(), ids.end());
    for (int reducer = 0; reducer <= static_cast<int>(ops::Reducer::kLogMeanExp); ++reducer) {
      ops::Reduction<T> reduction{static_cast<ops::Reducer>(reducer),
                                  {values.data(), kEntries, width},
                                  ops::Segments::ids(ids, kSegments)};
      if (form == 1) reduction.indices = indices;
      if (form == 1) reduction.padding_idx = 3;
      if (reduction.reducer == ops::Reducer::kWeightedSum) reduction.weights = weights;
      device_of(context)->memory_cap = 0;
      const std::vector<T> found = all_passes(context, reduction, kSegments);
      const std::vector<T> expected = all_passes(cpu, reduction, kSegments);
      ASSERT_EQ(found.size(), expected.size());
      for (size_t i = 0; i < found.size(); ++i) {
        if (found[i] == expected[i]) continue;
        ASSERT_NEAR(found[i], expected[i], tolerance * (1 + std::fabs(expected[i])))
            << form << " " << reducer << " " << i;
      }
      device_of(context)->memory_cap = 8000 + 2 * 256 * (2 * width + 3) * sizeof(T);
      ASSERT_EQ(all_passes(context, reduction, kSegments), found) << form << " " << reducer;
      EXPECT_GE(device_of(context)->most_batches, 4);
    }
  }
}

TEST_P(OnDevice, SegmentsEqualTheCpus) {
  check_segments<float>(cpu, context, 13, 1e-4);
  check_segments<float>(cpu, context, 8, 1e-4);
  check_segments<double>(cpu, context, 1, 1e-12);
}

TEST_P(OnDevice, SegmentEdgeCases) {
  const auto reduce = [&](ops::Reducer reducer, std::vector<float> values) {
    const ops::Reduction<float> reduction{
        reducer, {values.data(), values.size()}, ops::Segments::equal(1)};
    return all_passes(context, reduction, 1);
  };
  using enum ops::Reducer;
  EXPECT_EQ(reduce(kMax, {3, 3, 1}), (std::vector<float>{3, 0, -3, 0, 0}));
  EXPECT_TRUE(std::isnan(reduce(kMin, {1, NAN, 3})[0]));
  EXPECT_EQ(reduce(kLogSumExp, {1e8, 1e8}), (std::vector<float>{1e8, -1.5, -1.5}));
  EXPECT_EQ(reduce(kLogSumExp, {-HUGE_VALF, -HUGE_VALF}), (std::vector<float>{-HUGE_VALF, 0, 0}));
  EXPECT_EQ(reduce(kLogSumExp, {HUGE_VALF, 0})[0], HUGE_VALF);
  EXPECT_EQ(reduce(kMean, {}), std::vector<float>{0});
}

INSTANTIATE_TEST_SUITE_P(Devices, OnDevice, ::testing::Values("host", "sycl", "cuda"),
                         [](const auto& named) { return named.param; });

class OnAHostDevice : public ::testing::Test {
 protected:
  LazyQueue& open(size_t lanes = 1) {
    const auto device = std::make_shared<HostDevice>(1, 227 << 10, lanes);
    Internals::device(context) = device;
    return device->own_queue();
  }

  Context cpu{2};
  Context context{2};
};

TEST_F(OnAHostDevice, GroupsOfThreadsAgreeWithTheCpu) {
  open(3);
  const Recipe recipe{.rows = 700, .features = 3, .classes = 2, .missing = 0.1, .categories = true};
  const Table table = make_table(recipe);
  const Options options = options_for(
      recipe, {{"n_estimators", 2}, {"num_leaves", 5}, {"subsample", 0.8}, {"max_bin", 15}});
  const Model model = train(context, table, options);
  EXPECT_EQ(model.to_bytes(), train(cpu, table, options).to_bytes());
  EXPECT_EQ(model.predict(context, table), model.predict(cpu, table));
  EXPECT_EQ(model.explain(context, table), model.explain(cpu, table));
}

TEST_F(OnAHostDevice, ATreeTakesFewLaunchesWaitsAndBytes) {
  LazyQueue& queue = open();
  const Recipe recipe{.rows = 20000, .features = 8, .classes = 2, .categories = true};
  const Table table = make_table(recipe);
  for (const char* policy : {"depthwise", "leafwise"}) {
    std::vector<LazyQueue::Traffic> after;
    context.on_progress = [&](const Progress&) {
      after.push_back(std::exchange(queue.traffic, {}));
      return true;
    };
    const bool by_depth = policy == std::string_view("depthwise");
    const Model model = train(context, table,
                              options_for(recipe, {{"n_estimators", 3},
                                                   {"num_leaves", 256},
                                                   {"max_depth", by_depth ? 8 : -1},
                                                   {"grow_policy", policy}}));
    ASSERT_EQ(after.size(), 3);
    for (size_t round = 1; round < after.size(); ++round) {
      const Tree& tree = state_of(model).forest.trees[round];
      const size_t levels = EdgeWalk(tree, std::vector<uint32_t>(10)).depth;
      ASSERT_GT(tree.leaves.size(), 100);
      const LazyQueue::Traffic used = after[round];
      EXPECT_LE(used.waits, by_depth ? levels + 1 : 2 * levels);
      // Five for each wave, and the gradients, two for their scale, their cells and the scores.
      EXPECT_LE(used.launches, 5 * (used.waits - 1) + 5);
      EXPECT_LE(used.bytes_up, 800 * tree.leaves.size());
      EXPECT_LE(used.bytes_down, 500 * tree.leaves.size());
    }
  }
}

TEST_F(OnAHostDevice, OnlyASampleOfAMatrixComesToTheHost) {
  LazyQueue& queue = open();
  const Recipe recipe{.rows = 20000, .features = 30};
  const Table there = on_the_device<float>(context, make_table(recipe), 30, true);
  queue.traffic = {};
  const Model model =
      train(context, there, options_for(recipe, {{"n_estimators", 2}, {"subsample_for_bin", 900}}));
  // The targets and the starting scores go up, as doubles.
  EXPECT_LT(queue.traffic.bytes_up, 16 * recipe.rows + 100'000);
  EXPECT_LT(queue.traffic.bytes_down, 1000 * 30 * sizeof(float) + 20'000);
  queue.traffic = {};
  model.predict(context, there);
  EXPECT_LT(queue.traffic.bytes_up, 10'000);
  EXPECT_EQ(queue.traffic.bytes_down, recipe.rows * sizeof(double));
}

TEST_F(OnAHostDevice, TheCheckpointSurvivesRunningOutOfMemory) {
  LazyQueue& queue = open();
  const Recipe recipe{.rows = 300, .features = 3};
  const Table table = make_table(recipe);
  const std::string stem = ::testing::TempDir() + "out-of-device-memory";
  const Options options = options_for(recipe, {{"effort", "fast"}, {"learning_rate", 0.8}});
  const Options resuming = merged(options, {{"checkpoint", stem}, {"resume", true}});
  std::filesystem::remove(stem + "-checkpoint.gf");
  // The next run of the automatic fit finds no room.
  context.on_progress = [&](const Progress&) { return queue.is_full = true; };
  EXPECT_FAILS(train(context, table, resuming), "out of memory on");
  EXPECT_FALSE(state_of(load(stem + "-checkpoint.gf")).forest.trees.empty());
  EXPECT_FAILS(train(context, table, resuming), "out of memory on");
  EXPECT_EQ(train(cpu, table, resuming).to_bytes(), train(cpu, table, options).to_bytes());
  std::filesystem::remove(stem + "-checkpoint.gf");
}

TEST(Devices, AnAbsentOneIsAnError) {
  Context context;
  EXPECT_FAILS(context.use_device("cuda:99"), "cannot use the device cuda:99");
  for (const char* name : {"gpu", "", "cuda:", "sycl:-1", "cuda:0:0"})
    EXPECT_FAILS(context.use_device(name), "device must be");
  EXPECT_FAILS(context.use_device("cpu", 1000), "needs a device");
}

}  // namespace
}  // namespace gradfold
