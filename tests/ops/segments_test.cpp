// Seeded shapes against the plain reference, on every vector target.
#include "reference/segments.h"

#include <sys/mman.h>

#include <numeric>

#include "ops/grouping.h"
#include "support/checks.h"

namespace gradfold::ops {
namespace {

using namespace testing;

enum class Form { kOffsets, kLengths, kSortedIds, kUnsortedIds };

struct Shape {
  size_t entries;
  size_t segments;
  size_t width;
  bool skewed = false;  // one segment, and in a bag one row, holds most entries
};

template <class T>
class Trial {
 public:
  Trial(Reducer reducer, Shape shape, Form form, bool bag, std::mt19937& random) : shape_(shape) {
    const size_t table_rows = bag ? 50 : shape.entries;
    const auto draw = [&](size_t count, size_t limit) {
      auto list = random_values<int64_t>(random, count, 0, static_cast<int64_t>(limit) - 1);
      for (int64_t& item : list) item = shape.skewed && random() % 8 != 0 ? 1 : item;
      return list;
    };
    // Eighths, so that floats hold them and many of them tie.
    const auto eighths = [&](size_t count) {
      auto list = random_values<double>(random, count, -24, 24);
      for (double& item : list) item /= 8;
      return list;
    };
    ids_ = draw(shape.entries, shape.segments);
    if (form != Form::kUnsortedIds) std::sort(ids_.begin(), ids_.end());
    plain_ = {reducer,
              shape.width,
              eighths(table_rows * shape.width),
              {},
              draw(shape.entries, 50),
              eighths(shape.entries)};
    if (!bag) std::iota(plain_.rows.begin(), plain_.rows.end(), 0);
    if (reducer != Reducer::kWeightedSum) plain_.weights.assign(shape.entries, 1);
    const bool padded = bag && random() % 2 == 0;
    plain_.entries.resize(shape.segments);
    lengths_.resize(shape.segments);
    for (size_t entry = 0; entry < shape.entries; ++entry) {
      if (!padded || plain_.rows[entry] != 7) plain_.entries[ids_[entry]].push_back(entry);
      ++lengths_[ids_[entry]];
    }
    offsets_.assign(1, 0);
    for (const int32_t length : lengths_) offsets_.push_back(offsets_.back() + length);
    const std::vector<double> gradient = eighths(shape.segments * shape.width);
    expected_ = reduce_plainly(plain_, gradient);

    gradient_.assign(gradient.begin(), gradient.end());
    values_.assign(plain_.values.begin(), plain_.values.end());
    if (reducer == Reducer::kWeightedSum)
      weights_.assign(plain_.weights.begin(), plain_.weights.end());
    narrow_ids_.assign(ids_.begin(), ids_.end());
    const Indices ids = random() % 2 == 0 ? Indices(ids_) : Indices(narrow_ids_);
    reduction_ = {reducer,
                  {values_.data(), table_rows, shape.width},
                  form == Form::kOffsets   ? Segments::offsets(offsets_)
                  : form == Form::kLengths ? Segments::lengths(lengths_)
                                           : Segments::ids(ids, shape.segments)};
    reduction_.weights = weights_;
    if (bag) reduction_.indices = plain_.rows;
    if (padded) reduction_.padding_idx = 7;
  }

  // Returns every number computed, for comparing thread counts.
  std::vector<T> check(const Context& context) const {
    const bool extreme = plain_.reducer == Reducer::kMax || plain_.reducer == Reducer::kMin;
    std::vector<T> out(gradient_.size(), 99);
    std::vector<int64_t> argument(extreme ? out.size() : 0);
    segment_reduce(context, reduction_, out, argument);
    expect_near("out", out, expected_.out);
    EXPECT_TRUE(!extreme || argument == expected_.argument);

    std::vector<T> dense(values_.size(), reduction_.indices ? 0 : 99);
    if (reduction_.indices) {
      const RowGradient<T> sparse = segment_reduce_backward(context, reduction_, gradient_);
      EXPECT_EQ(std::adjacent_find(sparse.rows.begin(), sparse.rows.end(), std::greater_equal<>()),
                sparse.rows.end());
      for (size_t i = 0; i < sparse.rows.size(); ++i) {
        EXPECT_NE(sparse.rows[i], reduction_.padding_idx);
        std::copy_n(&sparse.values[i * shape_.width], shape_.width,
                    &dense[sparse.rows[i] * shape_.width]);
      }
    } else {
      segment_reduce_backward(context, reduction_, gradient_, dense);
    }
    expect_near("the values' gradient", dense, expected_.values_gradient);
    out.insert(out.end(), dense.begin(), dense.end());

    if (plain_.reducer == Reducer::kWeightedSum) {
      std::vector<T> of_weights(shape_.entries, 99);
      segment_weights_backward(context, reduction_, gradient_, of_weights);
      expect_near("the weights' gradient", of_weights, expected_.weights_gradient);
    }
    return out;
  }

 private:
  // Equal terms round the same way each time, so the error grows with the length of a piece.
  void expect_near(const char* name, const std::vector<T>& found,
                   const std::vector<double>& expected) const {
    const double error =
        std::numeric_limits<T>::epsilon() *
        static_cast<double>(16 + std::min(shape_.entries, task_length(shape_.width)));
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] == expected[i]) continue;
      ASSERT_LE(std::fabs(found[i] - expected[i]) / std::max(1.0, std::fabs(expected[i])), error)
          << name << "[" << i << "] is " << found[i] << ", not " << expected[i];
    }
  }

  Shape shape_;
  PlainReduction plain_;
  PlainResult expected_;
  std::vector<int64_t> ids_, offsets_;
  std::vector<int32_t> narrow_ids_, lengths_;
  std::vector<T> values_, weights_, gradient_;
  Reduction<T> reduction_;
};

template <class T>
void sweep(const std::vector<Shape>& shapes, const std::vector<int>& other_threads) {
  std::mt19937 random(1);
  const Context context(1);
  for (const Shape shape : shapes) {
    for (int choice = 0; choice < 7 * 4 * 2; ++choice) {
      SCOPED_TRACE(::testing::Message()
                   << shape.entries << " × " << shape.width << ", reducer " << choice % 7
                   << ", form " << choice / 7 % 4 << ", bag " << choice / 28);
      const Trial<T> trial(static_cast<Reducer>(choice % 7), shape,
                           static_cast<Form>(choice / 7 % 4), choice >= 28, random);
      for_each_target([&] { trial.check(context); });
      for (const int threads : other_threads)
        EXPECT_TRUE(trial.check(Context(threads)) == trial.check(context)) << threads << " threads";
      if (::testing::Test::HasFailure()) return;
    }
  }
}

TEST(Segments, WidthsAroundTheVectorSize) {
  std::vector<Shape> shapes{{0, 2, 6}, {1, 1, 1}, {3, 40, 1}, {300, 19, 1}, {700, 3, 1}};
  for (const size_t width : {2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 143})
    shapes.push_back({60, 23, width});
  sweep<float>(shapes, {});
  sweep<double>(shapes, {});
}

TEST(Segments, SkewedWorkGivesTheSameBitsOnAnyThreads) {
  sweep<float>({{70000, 300, 1, true}, {3000, 40, 67, true}}, {2, 3, 8});
  sweep<double>({{20000, 9, 1, true}, {10000, 5000, 3, true}}, {3});
}

TEST(Segments, SoDoUnsortedIdsInOneCopyOfTheResultOrSeveral) {
  sweep<float>({{5000, 700, 5}, {900, 3, 67}, {66000, 900, 2}}, {3, 9});
}

TEST(Segments, ALongSegmentOfUnsortedIdsKeepsItsPrecision) {
  constexpr size_t kRows = 400000;
  const std::vector<float> values(kRows * 2, 0.1F);
  std::vector<int32_t> ids(kRows, 0);
  ids[0] = 49999;
  std::vector<float> out(100000);
  segment_reduce<float>(Context(2), {Reducer::kMean, {values.data(), kRows, 2}, Segments::ids(ids)},
                        out);
  EXPECT_NEAR(out[0], 0.1, 3e-6);
}

TEST(Segments, ManyUnsortedSegmentsAndStreamedGradients) {
  std::mt19937 random(2);
  Trial<float>(Reducer::kMax, {100000, 300000, 1}, Form::kUnsortedIds, false, random)
      .check(Context(2));

  constexpr size_t kRows = 70000;
  const Buffer<float> values(kRows * 64, 1);
  Buffer<float> out(values.size(), 0);
  std::vector<float> gradient(size_t{7} * 64);
  std::iota(gradient.begin(), gradient.end(), 0);
  auto ids = random_values<int32_t>(random, kRows, 0, 6);
  for (int pass = 0; pass < 2; ++pass, std::sort(ids.begin(), ids.end())) {
    segment_reduce_backward<float>(
        Context(2), {Reducer::kSum, {values.data(), kRows, 64}, Segments::ids(ids)}, gradient, out);
    for (size_t i = 0; i < out.size(); ++i) ASSERT_EQ(out[i], gradient[ids[i / 64] * 64 + i % 64]);
  }
}

TEST(Segments, OneLongSegmentIsSharedOut) {
  const std::vector<uint64_t> offsets{0, 3, 1'000'003, 1'000'010};
  const WorkPlan plan(offsets, 64);
  EXPECT_GT(plan.pieces.size(), 256);
  for (const Range piece : plan.pieces) EXPECT_LE(piece.size(), task_length(64));
}

// Pages that are only read cost no memory.
TEST(Segments, SizesPastTwoToThe31) {
  constexpr size_t kCount = (size_t{1} << 31) + 4096;
  void* memory = mmap(nullptr, kCount * sizeof(float), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  madvise(memory, kCount * sizeof(float), MADV_HUGEPAGE);
  auto* values = static_cast<float*>(memory);
  values[kCount - 1] = 5;
  const Context context;
  std::vector<float> out(1);
  std::vector<int64_t> argument(1);
  segment_reduce<float>(context, {Reducer::kMax, {values, kCount, 1}, Segments::equal(1)}, out,
                        argument);
  EXPECT_EQ(out[0], 5);
  EXPECT_EQ(argument[0], kCount - 1);

  const std::vector<int32_t> last_row{static_cast<int32_t>(kCount / 64 - 1)};
  const std::vector<float> ones(64, 1);
  sparse_update<float>(context, last_row, ones,
                       {.table = {values, kCount / 64, 64}, .learning_rate = 2});
  out.resize(64);
  segment_reduce<float>(
      context, {Reducer::kSum, {values, kCount / 64, 64}, Segments::equal(1), last_row}, out);
  EXPECT_EQ(out[0], -2);
  EXPECT_EQ(out[63], 3);
  munmap(memory, kCount * sizeof(float));
}

}  // namespace
}  // namespace gradfold::ops
