// Each test runs the device kernels on the host, and on SYCL and CUDA where those can be opened.
#include <cmath>
#include <map>

#include "backend.h"
#include "core/internals.h"
#include "device/plugins.h"
#include "model/model_state.h"
#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

// Several groups, and so little local memory that features take several passes or none fits.
struct SmallQueue : stream::CpuQueue {
  SmallQueue() {
    limits_.groups = 3;
    limits_.local_bytes = 12 << 10;
  }
};

class OnDevice : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    static auto& opened = *new std::map<std::string, std::shared_ptr<Device>>{
        {"host", std::make_shared<Backend<SmallQueue>>()}};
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

// With cat_penalty the host would work out the gradients.
TEST_P(OnDevice, PackedCellsAndCategories) {
  expect_same_model({.rows = 70001, .classes = 2, .missing = 0.05, .categories = true},
                    {{"n_estimators", 2}, {"num_leaves", 20}, {"cat_penalty", 0}}, 700'000);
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

TEST(Devices, AnAbsentOneIsAnError) {
  Context context;
  EXPECT_FAILS(context.use_device("cuda:99"), "cannot use the device cuda:99");
  for (const char* name : {"gpu", "", "cuda:", "sycl:-1", "cuda:0:0"})
    EXPECT_FAILS(context.use_device(name), "device must be");
  EXPECT_FAILS(context.use_device("cpu", 1000), "needs a device");
}

}  // namespace
}  // namespace gradfold
