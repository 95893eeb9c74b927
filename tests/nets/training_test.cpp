#include <atomic>
#include <cmath>
#include <numbers>
#include <thread>

#include "gradfold/train.h"
#include "support/checks.h"
#include "support/nets.h"

// The linker sends the library's allocations through these.
namespace {
std::atomic<size_t> allocations = 0;
}
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __real__Znwm(size_t bytes);
void* __real_aligned_alloc(size_t alignment, size_t bytes);
void* __real_mmap(void* at, size_t bytes, int access, int flags, int file, off_t offset);
void* __wrap__Znwm(size_t bytes) { return ++allocations, __real__Znwm(bytes); }
void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return ++allocations, __real_aligned_alloc(alignment, bytes);
}
void* __wrap_mmap(void* at, size_t bytes, int access, int flags, int file, off_t offset) {
  return ++allocations, __real_mmap(at, bytes, access, flags, file, offset);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gradfold {
namespace {

using testing::bytes_after_training;
using testing::RandomBatch;

// One of each way to learn: factored and plain tables, a bag, stacks, and a large matrix.
Graph everything() {
  return Graph()
      .add("board", "chess", {}, {{"mirror", true}, {"output_buckets", 4}})
      .add("factored", "sparse", {"board.mover", "board.other"},
           {{"size", 136}, {"factorise", true}})
      .add("plain", "sparse", {"board.mover", "board.other"}, {{"size", 70}})
      .add("words", "indices", {}, {{"size", 5000}})
      .add("bag", "bag", {}, {{"size", 20}, {"reducer", "max"}})
      .add("all", "concat", {"factored", "plain", "bag"})
      .add("large", "dense", {}, {{"size", 100}})
      .add("relu", "relu")
      .add("dropout", "dropout", {}, {{"rate", 0.2}})
      .add("out", "dense", {}, {{"size", 1}, {"bucket", "board.bucket"}, {"factorise", true}});
}

TEST(NetTraining, TheBytesDoNotDependOnTheThreadCount) {
  for (const char* optimizer : {"sgd", "adagrad", "adamw", "ranger"}) {
    const Options options{{"optimizer", optimizer}};
    const size_t rows = optimizer[0] == 's' ? 5000 : 300;
    const std::vector<std::byte> alone = bytes_after_training(everything(), 1, rows, options);
    for (const int threads : {2, 3, 8})
      EXPECT_TRUE(alone == bytes_after_training(everything(), threads, rows, options))
          << optimizer << " on " << threads;
  }
  EXPECT_FALSE(bytes_after_training(everything(), 1, 9) ==
               bytes_after_training(everything(), 1, 9, {{"seed", 1}}));
}

Graph lenet() { return Graph("lenet").set("image", "shape", "3,20,17").set("output", "size", 4); }

Graph resnet() { return Graph("resnet").set("image", "shape", "1,14,16").set("output", "size", 4); }

TEST(NetTraining, NorDoThoseOfImageNets) {
  const Options options{{"schedule", "constant"}};
  for (const Graph& graph :
       {lenet(), resnet(), Graph("autoencoder").set("image", "shape", "9,11")}) {
    const std::vector<std::byte> alone = bytes_after_training(graph, 1, 70, options);
    for (const int threads : {2, 3, 8})
      EXPECT_TRUE(alone == bytes_after_training(graph, threads, 70, options)) << threads;
  }
}

TEST(NetTraining, TwoNetsAtOnceEachEqualTheirRunAlone) {
  const auto run = [](int seed) {
    return bytes_after_training(everything(), 2, 200, {{"seed", seed}});
  };
  std::vector<std::byte> second;
  std::thread other([&] { second = run(2); });
  const std::vector<std::byte> first = run(1);
  other.join();
  EXPECT_TRUE(first == run(1));
  EXPECT_TRUE(second == run(2));
}

TEST(NetTraining, AStepAllocatesNothing) {
  const Context context(2);
  for (const Graph& graph : {everything(), lenet(), Graph(lenet()).add("norm", "batch_norm")}) {
    Net net(context, graph, {{"schedule", "constant"}});
    const RandomBatch first(graph, 300, 1);
    const RandomBatch second(graph, 300, 2);
    const size_t at_start = allocations;
    net.step(first);
    const size_t warm = allocations;
    net.step(second);
    net.step(first);
    EXPECT_GT(warm, at_start);
    EXPECT_EQ(allocations, warm);
  }
}

TEST(NetTraining, ARowIsPredictedAsInItsTableWithNoAllocation) {
  const std::vector<double> x{1, 2, NAN, 4, 5, 6};
  const std::vector<int32_t> kind{0, 1, 0, 1, -1, 2};
  const std::vector<double> y{3, 1, 4, 1, 5, 9};
  Table table;
  table.add("kind", kind, {"a", "b", "c"}).add("x", x).add("y", y);
  const Context context(1);
  const Model model =
      load(train(context, table, {{"net", "mlp"}, {"target", "y"}, {"epochs", 3}}).to_bytes());
  const std::vector<double> wanted = model.predict(context, table);
  for (size_t row = 0; row < x.size(); ++row) {
    const std::array<double, 2> values{static_cast<double>(kind[row]), x[row]};
    double got = 0;
    const size_t before = allocations;
    model.predict(values, {&got, 1});
    EXPECT_TRUE(row == 0 || allocations == before);
    EXPECT_EQ(got, wanted[row]);
  }
}

TEST(NetTraining, ImagesAsBytesOrAsFloatsGiveTheSameModel) {
  std::mt19937 random(1);
  const auto bytes = testing::random_values<uint8_t>(random, size_t{12} * 256, 0, 255);
  const std::vector<float> floats(bytes.begin(), bytes.end());
  const std::vector<double> labels{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
  const auto fit = [&](const auto& pixels) {
    const Table table = Table().add_images("image", pixels, {1, 16, 16}).add("y", labels);
    return train(Context(2), table, {{"net", "lenet"}, {"target", "y"}, {"epochs", 2}}).to_bytes();
  };
  EXPECT_EQ(fit(bytes), fit(floats));
  EXPECT_THROW(Table().add_images("image", bytes, {1, 5, 5}), Error);
}

// With an input of 1 and a far target, the one weight's gradient is almost constant.
class OneWeight : public ::testing::Test {
 protected:
  Net make(const Options& options) const {
    Options all = options;
    return {context_,
            Graph()
                .add("x", "input", {}, {{"size", 1}})
                .add("w", "dense", {}, {{"size", 1}, {"bias", false}, {"init", 0}}),
            all.set("learning_rate", 0.5)};
  }

  std::vector<double> moves(Net& net, size_t steps) const {
    std::vector<double> all;
    while (all.size() < steps) {
      const float before = net.weights("w.weight")[0];
      net.step({1, {{"x", {one_}}}, far_});
      all.push_back(std::round(1000.0 * (net.weights("w.weight")[0] - before)) / 1000);
    }
    return all;
  }

  Context context_{1};
  std::vector<float> one_{1};
  std::vector<float> far_{1e6};
};

TEST_F(OneWeight, SchedulesShapeTheRate) {
  using Moves = std::vector<double>;
  Net warming = make({{"warmup_steps", 4}});
  EXPECT_EQ(moves(warming, 5), (Moves{0.125, 0.25, 0.375, 0.5, 0.5}));
  Net stepping =
      make({{"schedule", "step"}, {"epoch_size", 1}, {"decay_every", 2}, {"decay", 0.5}});
  EXPECT_EQ(moves(stepping, 5), (Moves{0.5, 0.5, 0.25, 0.25, 0.125}));
  Net cosine = make({{"schedule", "cosine"}, {"epoch_size", 1}, {"epochs", 3}, {"decay", 0.2}});
  EXPECT_EQ(moves(cosine, 5), (Moves{0.5, 0.4, 0.2, 0.1, 0.1}));
  Net lost = make({{"schedule", "cosine"}});
  EXPECT_FAILS(moves(lost, 1), "epoch_size");
}

TEST_F(OneWeight, OptionsChangeBetweenSteps) {
  Net net = make({});
  net.set_option("learning_rate", 2);
  EXPECT_EQ(moves(net, 1)[0], 2);
  net.set_option("w", "learning_rate", 0.25);
  EXPECT_EQ(moves(net, 1)[0], 0.25);
  net.set_option("freeze", "w");
  EXPECT_EQ(moves(net, 1)[0], 0);
  net.set_option("w", "frozen", false);
  net.set_option("w", "clip", 2.375);
  EXPECT_EQ(moves(net, 2), (std::vector{0.125, 0.0}));
  EXPECT_FAILS(net.set_option("optimizer", "sgd"), "cannot change");
  EXPECT_FAILS(net.set_option("v", "clip", 1), "no layer 'v'");
  EXPECT_FAILS(net.set_option("w", "clipp", 1), "did you mean 'clip'");
  EXPECT_FAILS(net.set_option("num_leaves", 3), "option of trees");
}

TEST_F(OneWeight, ALossThatIsNotFiniteNamesItsStepAndChangesNothing) {
  Net net = make({});
  moves(net, 2);
  net.set_weights("w.weight", std::vector{1e38F});
  one_[0] = 100;
  EXPECT_FAILS(moves(net, 1), "at step 3");
  EXPECT_EQ(net.weights("w.weight")[0], 1e38F);
}

TEST(NetTraining, OnlyTheRowsInUseChange) {
  const Context context(1);
  for (const char* optimizer : {"sgd", "adagrad", "adamw"}) {
    Net net(context,
            Graph().add("a", "indices", {}, {{"size", 3}}).add("s", "sparse", {}, {{"size", 1}}),
            {{"optimizer", optimizer}, {"weight_decay", 0.1}});
    for (const uint32_t row : {0, 2}) {
      const std::vector<float> before = net.weights("s.weight");
      net.step({1, {{"a", {.indices = {&row, 1}}}}, std::vector{5.0F}});
      for (size_t other = 0; other < 3; ++other)
        EXPECT_EQ(net.weights("s.weight")[other] != before[other], other == row) << optimizer;
    }
  }
}

TEST(NetTraining, DropoutKeepsItsShareAndTheMeanAndIsOffInPrediction) {
  const Context context(1);
  Net net(context, Graph()
                       .add("a", "indices", {}, {{"size", 1}})
                       .add("s", "sparse", {}, {{"size", 20000}, {"bias", false}})
                       .add("d", "dropout", {}, {{"rate", 0.75}}));
  const std::vector<float> ones(20000, 1);
  const std::vector<uint32_t> row{0};
  net.set_weights("s.weight", ones);
  const Batch batch{1, {{"a", {.indices = row}}}, ones};
  std::vector<float> out(ones.size());
  net.predict(batch, out);
  EXPECT_EQ(out, ones);
  EXPECT_NEAR(net.step(batch), 0.75 * 1 + 0.25 * 9, 0.1);
}

}  // namespace
}  // namespace gradfold
