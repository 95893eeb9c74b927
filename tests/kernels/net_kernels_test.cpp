#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/sparse_affine.h"
#include "support/checks.h"

namespace gradfold::kernels {
namespace {

using testing::for_each_target;
using testing::random_values;

// Small whole numbers, whose sums are exact in any order, in rows with gaps between them.
struct Grid {
  Grid(std::mt19937& random, size_t rows, size_t width)
      : stride(width + random() % 3),
        values(random_values<float>(random, rows * stride + 1, -4, 4)) {}

  Rows rows() { return {values.data(), stride}; }
  float& at(size_t row, size_t column) { return values[row * stride + column]; }

  size_t stride;
  std::vector<float> values;
};

TEST(Matrix, EveryProductEqualsThePlainLoop) {
  for_each_target([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
      const size_t rows = 1 + random() % 21;
      const size_t columns = 1 + random() % (trial % 5 == 0 ? 150 : 35);
      const size_t depth = trial % 30 == 0 ? 600 : random() % 40;
      const int form = trial % 3;
      Grid a = form == 1 ? Grid(random, depth, rows) : Grid(random, rows, depth);
      Grid b = form == 2 ? Grid(random, columns, depth) : Grid(random, depth, columns);
      Grid out(random, rows, columns);
      Grid bias(random, 1, columns);
      const std::array<ConstRows, 3> starts{ConstRows{}, out.rows(), {bias.values.data(), 0}};
      const ConstRows start = starts[random() % 3];
      Grid wanted = out;
      for (size_t i = 0; i < rows; ++i) {
        for (size_t j = 0; j < columns; ++j) {
          double sum = start.data != nullptr ? start[i][j] : 0;
          for (size_t k = 0; k < depth; ++k)
            sum += (form == 1 ? a.at(k, i) : a.at(i, k)) * (form == 2 ? b.at(j, k) : b.at(k, j));
          wanted.at(i, j) = static_cast<float>(sum);
        }
      }
      const std::array forms{multiply, multiply_transposed_a, multiply_transposed_b};
      forms[form]({rows, columns, depth, a.rows(), b.rows(), start, out.rows()});
      ASSERT_EQ(out.values, wanted.values)
          << "form " << form << ": " << rows << " × " << columns << " × " << depth;
    }
  });
}

TEST(Elementwise, CombiningSummingAndTransposingEqualThePlainLoops) {
  for_each_target([] {
    std::mt19937 random(2);
    for (size_t width = 1; width < 150; width += 1 + width / 10) {
      const Extent extent{1 + random() % 11, width};
      Grid a(random, extent.rows, width);
      Grid b(random, extent.rows, width);
      Grid out(random, extent.rows, width);
      Grid sum(random, 1, width);
      Grid turned(random, width, extent.rows);
      std::array wanted{out, sum, turned};
      const bool add = random() % 2 == 0;
      const bool product = random() % 2 == 0;
      for (size_t i = 0; i < extent.rows; ++i) {
        for (size_t j = 0; j < width; ++j) {
          wanted[0].at(i, j) =
              (add ? out.at(i, j) : 0) + 0.5F * a.at(i, j) * (product ? b.at(i, j) : 1);
          wanted[1].at(0, j) += a.at(i, j);
          wanted[2].at(j, i) = a.at(i, j);
        }
      }
      combine(extent, {out.rows(), add}, a.rows(), 0.5F, product ? b.rows() : Rows{});
      add_up_rows(extent, a.rows(), sum.values.data());
      transpose(extent, a.rows(), turned.rows());
      ASSERT_EQ(out.values, wanted[0].values) << width;
      ASSERT_EQ(sum.values, wanted[1].values) << width;
      ASSERT_EQ(turned.values, wanted[2].values) << width;
    }
  });
}

double plain_activation(Activation activation, double x) {
  const double clipped = std::clamp(x, 0.0, 1.0);
  const std::array values{std::max(x, 0.0),       clipped,      clipped * clipped,
                          1 / (1 + std::exp(-x)), std::tanh(x), x / (1 + std::exp(-x))};
  return values[static_cast<size_t>(activation)];
}

TEST(Elementwise, ActivationsAndTheirSlopesEqualThePlainOnes) {
  std::vector<float> in{-1e30F, 1e30F, -100, 100};
  for (int step = -100; step < 101; ++step) in.push_back(0.013F + 0.06F * static_cast<float>(step));
  const std::vector<float> upstream(in.size(), 2);
  const Extent extent{1, in.size()};
  for_each_target([&] {
    for (int kind = 0; kind < 6; ++kind) {
      const auto activation = static_cast<Activation>(kind);
      std::vector<float> out(in.size());
      std::vector<float> gradient(in.size(), 1);
      activate(activation, extent, {out.data()}, {in.data()});
      activate_backward(activation, extent, {{gradient.data()}, true},
                        {derives_from_input(activation) ? in.data() : out.data()},
                        {upstream.data()});
      for (size_t i = 0; i < in.size(); ++i) {
        const double plain = plain_activation(activation, in[i]);
        ASSERT_NEAR(out[i], plain, 1e-6 * std::max(1.0, plain)) << kind << " at " << in[i];
        if (i < 2) continue;
        const double rise =
            plain_activation(activation, in[i] + 1e-6) - plain_activation(activation, in[i] - 1e-6);
        ASSERT_NEAR(gradient[i], 1 + rise / 1e-6, 1e-5) << kind << " at " << in[i];
      }
      float lost = NAN;
      activate(activation, {1, 1}, {&lost}, {&lost});
      EXPECT_TRUE(std::isnan(lost)) << kind;
    }
  });
}

TEST(Elementwise, AProjectionEqualsTheActivationAndThenTheProducts) {
  for_each_target([] {
    std::mt19937 random(4);
    for (int trial = 0; trial < 100; ++trial) {
      const auto activation = static_cast<Activation>(trial % 5);
      const Extent extent{1 + random() % 5, 1 + random() % 150};
      Grid in(random, extent.rows, extent.width);
      for (float& value : in.values) value *= 0.3F;
      Grid weights(random, 1, extent.width);
      Grid upstream(random, extent.rows, 1);
      Grid out(random, extent.rows, 1);
      Grid sum(random, 1, extent.width);
      Grid below(random, extent.rows, extent.width);
      std::array wanted{out, sum, below};
      const bool add = trial % 2 == 0;
      const float bias = 2;
      project(activation,
              {extent.rows, 1, extent.width, in.rows(), weights.rows(), {&bias, 0}, out.rows()});
      project_backward(activation, extent, in.rows(), weights.values.data(), upstream.rows(),
                       sum.values.data(), {below.rows(), add});

      Grid active = in;
      Grid spread = in;
      activate(activation, extent, active.rows(), in.rows());
      multiply_transposed_b({extent.rows,
                             1,
                             extent.width,
                             active.rows(),
                             weights.rows(),
                             {&bias, 0},
                             wanted[0].rows()});
      multiply_transposed_a({1, extent.width, extent.rows, upstream.rows(), active.rows(),
                             wanted[1].rows(), wanted[1].rows()});
      multiply({extent.rows, extent.width, 1, upstream.rows(), weights.rows(), {}, spread.rows()});
      activate_backward(activation, extent, {wanted[2].rows(), add},
                        (derives_from_input(activation) ? in : active).rows(), spread.rows());
      for (size_t row = 0; row < extent.rows; ++row)
        ASSERT_NEAR(out.at(row, 0), wanted[0].at(row, 0), 1e-4) << trial;
      ASSERT_EQ(sum.values, wanted[1].values) << trial;
      ASSERT_EQ(below.values, wanted[2].values) << trial;
    }
  });
}

TEST(SparseAffine, SumsOfListsEqualThePlainLoopWholeOrInBands) {
  for_each_target([] {
    std::mt19937 random(3);
    constexpr uint32_t kRows = 30;
    for (const size_t width : {1, 3, 8, 15, 16, 63, 64, 65, 140}) {
      Grid table(random, kRows, width);
      Grid bias(random, 1, width);
      std::vector<uint64_t> offsets{0};
      std::vector<uint32_t> indices;
      std::vector<uint32_t> backwards;
      Grid wanted(random, 9, width);
      std::array got{wanted, wanted};
      for (uint32_t list = 0; list < 9; ++list) {
        std::vector<uint32_t> rows = random_values<uint32_t>(random, list * list, 0, kRows - 1);
        std::sort(rows.begin(), rows.end());
        indices.insert(indices.end(), rows.begin(), rows.end());
        offsets.push_back(indices.size());
        backwards.insert(backwards.begin(), list);
        for (size_t j = 0; j < width; ++j)
          wanted.at(list, j) =
              std::accumulate(rows.begin(), rows.end(), 0.0F,
                              [&](float sum, size_t row) { return sum + table.at(row, j); });
      }
      const Lists lists{offsets.data(), indices.data()};
      std::vector<uint64_t> cursors(offsets.begin(), offsets.end() - 1);
      for (const uint32_t limit : {1U, 11U, kRows})
        add_lists_below({table.rows(), width}, lists, cursors, limit, {got[0].rows(), limit > 1},
                        {backwards, 20});
      ASSERT_EQ(got[0].values, wanted.values) << width;

      Grid reversed(random, 9, width);
      sum_lists({table.rows(), width}, lists, backwards, bias.values.data(), reversed.rows());
      scatter_rows(reversed.rows(), width, backwards, got[1].rows(), true);
      finish_streaming();
      combine({9, width}, {got[1].rows(), true}, {bias.values.data(), 0}, -1);
      ASSERT_EQ(got[1].values, wanted.values) << width;
    }
  });
}

TEST(SparseAffine, PackedRowsSumAsTheirValuesRoundedToEightBitsDo) {
  for_each_target([] {
    constexpr size_t kRows = 40;
    std::mt19937 random(3);
    std::vector<float> table(kRows * kPackedWidth);
    for (float& value : table)
      value = random() % 9 == 0 ? 0 : std::normal_distribution<float>()(random);
    std::vector<uint32_t> all(kRows);
    std::iota(all.begin(), all.end(), 0);
    std::array<std::vector<float>, 2> packed;
    packed.fill(std::vector<float>(table.size() / 2));
    scatter_packed({table.data(), kPackedWidth}, all, packed[0].data(), false);
    pack_with_factors(table.data(), nullptr, {}, all, INFINITY, packed[1].data());

    std::vector<float> wanted(kPackedWidth);
    for (size_t i = 0; i < table.size(); ++i) {
      int exponent = 0;
      const float fraction = std::frexp(table[i], &exponent);
      wanted[i % kPackedWidth] += std::ldexp(std::round(256 * fraction), exponent - 8);
    }
    const std::array<uint64_t, 2> offsets{0, kRows};
    const Lists lists{offsets.data(), all.data()};
    for (const std::vector<float>& rows : packed) {
      const Summands summands{{rows.data(), kPackedWidth / 2}, kPackedWidth, true};
      std::vector<float> got(kPackedWidth);
      sum_lists(summands, lists, {all.data(), 1}, nullptr, {got.data(), 0});
      EXPECT_EQ(got, wanted);
      uint64_t cursor = 0;
      for (const uint32_t limit : {19, 99})
        add_lists_below(summands, lists, {&cursor, 1}, limit, {{got.data(), 0}, limit > 19});
      EXPECT_EQ(got, wanted);
    }
  });
}

TEST(SparseAffine, FactorsAddToTheirRowsAndGatherTheirGradients) {
  for_each_target([] {
    const std::vector<uint32_t> map{0, 1, 1, 1, 0, 0};
    const std::vector<uint32_t> rows{0, 1};
    const std::vector<float> own{1, 2, 3, 4, 5, 6};
    std::vector<float> shared{10, -20, 100, -200};
    std::vector<float> out(6);
    add_factors(own.data(), shared.data(), 2, {map.data(), 2}, rows, 300, out.data());
    EXPECT_EQ(out, (std::vector<float>{111, -218, 203, -300, 0, 0}));
    spread_to_factors(own.data(), 2, {map.data(), 2}, rows, shared.data());
    EXPECT_EQ(shared, (std::vector<float>{11, -18, 107, -190}));
  });
}

}  // namespace
}  // namespace gradfold::kernels
