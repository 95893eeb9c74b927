#include "gradfold/conv.h"

#include <algorithm>
#include <numeric>

#include "support/checks.h"

namespace gradfold::ops {
namespace {

using Axes = std::array<size_t, 4>;
using Floats = std::vector<float>;

size_t size_of(Axes axes) { return axes[0] * axes[1] * axes[2] * axes[3]; }

Floats forward(const Conv& conv, bool transposed, int threads = 1) {
  Floats out(size_of(transposed ? conv_transpose2d_shape(conv) : conv2d_shape(conv)));
  (transposed ? conv_transpose2d : conv2d)(Context(threads), conv, out);
  return out;
}

// Those of the input, the weight and the bias.
std::array<Floats, 3> backward(const Conv& conv, bool transposed, const Floats& upstream,
                               int threads = 1) {
  const Axes out = transposed ? conv_transpose2d_shape(conv) : conv2d_shape(conv);
  std::array found{Floats(conv.input.values.size(), 7), Floats(conv.weight.values.size(), 7),
                   Floats(out[1], 7)};
  (transposed ? conv_transpose2d_backward : conv2d_backward)(Context(threads), conv, upstream,
                                                             {found[0], found[1], found[2]});
  return found;
}

// The definition: visit(input index, weight index, output index) for every product.
template <class Visit>
void for_each_product(const Conv& conv, bool transposed, Axes out, const Visit& visit) {
  const ConvOptions& options = conv.options;
  const Axes large = transposed ? out : conv.input.shape;
  const Axes small = transposed ? conv.input.shape : out;
  const Axes weight = conv.weight.shape;
  const size_t filter = weight[1] * weight[2] * weight[3];
  for (size_t at = 0; at < size_of(small); ++at) {
    const size_t channel = at / small[3] / small[2] % small[1];
    const size_t first = at / small[3] / small[2] / small[1] * large[1] +
                         channel / (small[1] / options.groups) * weight[1];
    for (size_t k = 0; k < filter; ++k) {
      // Before the image these wrap around, and so fail the same test.
      const size_t y = at / small[3] % small[2] * options.stride[0] +
                       k / weight[3] % weight[2] * options.dilation[0] - options.padding[0];
      const size_t x = at % small[3] * options.stride[1] + k % weight[3] * options.dilation[1] -
                       options.padding[2];
      if (y >= large[2] || x >= large[3]) continue;
      const size_t place = ((first + k / weight[3] / weight[2]) * large[2] + y) * large[3] + x;
      visit(transposed ? at : place, (options.shared_by ? 0 : channel * filter) + k,
            transposed ? place : at);
    }
  }
}

// Small whole numbers, so that every sum is exact.
void check_random_case(std::mt19937& random, bool transposed) {
  const auto from = [&](std::initializer_list<size_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto up_to = [&](size_t most) { return 1 + random() % most; };
  const auto padding = [&] { return static_cast<int64_t>(random() % 5) - 1; };
  ConvOptions options{{up_to(4), up_to(3)},
                      {padding(), padding(), padding(), padding()},
                      {from({1, 1, 2}), from({1, 1, 1, 3})},
                      from({1, 1, 1, 2, 5})};
  const bool depthwise = random() % 6 == 0;
  if (depthwise) options.groups = from({2, 7, 8, 19});
  const size_t spanned = depthwise ? 1 : from({1, 1, 1, 2, 3, 7, 8, 9, 17});
  const size_t filters = options.groups * (depthwise ? 1 : from({1, 3, 4, 6, 8, 15, 16, 17, 33}));
  const size_t height = up_to(5);
  const size_t width = from({height, up_to(5)});
  if (random() % 5 == 0) options.shared_by = filters;
  if (random() % 5 == 0) options.output_size = {up_to(9), up_to(9)};
  if (transposed) options.output_padding = {random() % 2, random() % 2};
  const Axes in{up_to(3), transposed ? filters : spanned * options.groups,
                (transposed ? 6 : 10) + up_to(4), (transposed ? 6 : 14) + up_to(4)};
  const Axes shape{options.shared_by ? 1 : filters, spanned, height, width};
  const auto values = [&](size_t count) {
    return testing::random_values<float>(random, count, -3, 3);
  };
  const Floats input = values(size_of(in));
  const Floats weight = values(size_of(shape));
  const Floats bias = values(transposed ? spanned * options.groups : filters);
  const Conv conv{{input, in}, {weight, shape}, bias, options};
  const Axes out = transposed ? conv_transpose2d_shape(conv) : conv2d_shape(conv);
  const Floats upstream = values(size_of(out));

  Floats wanted(upstream.size());
  std::array gradients{Floats(input.size()), Floats(weight.size()), Floats(bias.size())};
  for (size_t at = 0; at < wanted.size(); ++at) {
    wanted[at] = bias[at / out[3] / out[2] % out[1]];
    gradients[2][at / out[3] / out[2] % out[1]] += upstream[at];
  }
  for_each_product(conv, transposed, out, [&](size_t i, size_t w, size_t o) {
    wanted[o] += input[i] * weight[w];
    gradients[0][i] += upstream[o] * weight[w];
    gradients[1][w] += upstream[o] * input[i];
  });
  testing::for_each_target([&] {
    EXPECT_TRUE(forward(conv, transposed) == wanted);
    EXPECT_TRUE(backward(conv, transposed, upstream) == gradients);
  });
}

TEST(Conv, EqualsTheDefinitionOverASweep) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    check_random_case(random, seed % 2 == 1);
  }
}

TEST(Conv, WinogradsFormIsTheDirectOneButForRounding) {
  std::mt19937 random(3);
  const auto values = [&](size_t count) {
    return testing::random_values<float>(random, count, -3, 3);
  };
  const auto expect_close = [](const Floats& found, const Floats& wanted) {
    const float largest = std::ranges::max(wanted);
    ASSERT_EQ(found.size(), wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i)
      ASSERT_NEAR(found[i], wanted[i], 1e-5 * largest) << i;
  };
  const std::vector<std::pair<Axes, std::array<int64_t, 4>>> cases{
      {{13, 16, 7, 7}, {1, 1, 1, 1}},
      {{2, 32, 30, 33}, {0, 0, 0, 0}},
      {{3, 16, 9, 11}, {2, -1, -1, 3}}};
  for (const auto& [in, padding] : cases) {
    const Axes shape{48 - in[1], in[1], 3, 3};
    const Floats input = values(size_of(in));
    const Floats weight = values(size_of(shape));
    const Floats bias = values(shape[0]);
    const Conv direct{{input, in}, {weight, shape}, bias, {.padding = padding}};
    Conv tiled = direct;
    tiled.options.winograd = true;
    const Floats wanted = forward(direct, false);
    const Floats upstream = values(wanted.size());
    const auto gradients = backward(direct, false, upstream);
    EXPECT_FALSE(forward(tiled, false) == wanted) << "the direct form ran";
    EXPECT_TRUE(backward(tiled, false, upstream, 3) == backward(tiled, false, upstream));
    testing::for_each_target([&] {
      expect_close(forward(tiled, false), wanted);
      const auto found = backward(tiled, false, upstream);
      for (size_t i = 0; i < found.size(); ++i) expect_close(found[i], gradients[i]);
    });
  }
}

TEST(Conv, OneFilterSharedByTwoChannelsAndItsTranspose) {
  const Floats row{1, 2, 3, 4};
  const Floats filter{1, 10, 100};
  const ConvOptions options{.stride = {1, 2}, .padding = {0, 0, 1, 0}, .shared_by = 2};
  EXPECT_EQ(forward({{row, {1, 1, 1, 4}}, {filter, {1, 1, 1, 3}}, {}, options}, false),
            (Floats{210, 432, 210, 432}));
  const Floats planes{1, 3, 2, 4};
  EXPECT_EQ(forward({{planes, {1, 2, 1, 2}}, {filter, {1, 1, 1, 3}}, {}, options}, true),
            (Floats{30, 307, 70, 700}));
}

TEST(Conv, GradientsWhereTheStrideSkipsPixels) {
  const Floats ones(size_t{32} * 8 * 32 * 32, 1);
  const auto tensor = [&](Axes axes) {
    return Tensor4{std::span(ones).first(size_of(axes)), axes};
  };
  const ConvOptions halving{.stride = {2, 2}};
  const Floats two{2};
  EXPECT_EQ(
      backward({tensor({1, 1, 1, 2}), {two, {1, 1, 1, 1}}, {}, halving}, true, {1.5F, 0, 0.7F})[0],
      (Floats{3, 1.4F}));
  const Floats cover{1, 1, 2, 1, 1, 0};
  const Floats spread =
      backward({tensor({1, 1, 6, 6}), tensor({1, 1, 3, 3}), {}, halving}, false, Floats(4, 1))[0];
  for (size_t at = 0; at < 36; ++at) EXPECT_EQ(spread[at], cover[at / 6] * cover[at % 6]);
  EXPECT_EQ(backward({tensor({32, 4, 32, 32}), tensor({8, 4, 1, 1}), {}, halving}, false,
                     Floats(size_t{32} * 8 * 256, 1))[1],
            Floats(32, 8192));
}

TEST(Conv, TheTransposeIsTheAdjointAndNoBitDependsOnThreads) {
  std::mt19937 random(1);
  const auto values = [&](Axes axes) {
    Floats all(size_of(axes));
    for (float& value : all) value = std::normal_distribution<float>()(random);
    return all;
  };
  const Floats x = values({70, 6, 11, 8});
  const Floats weight = values({10, 3, 3, 2});
  const Conv down{
      {x, {70, 6, 11, 8}}, {weight, {10, 3, 3, 2}}, {}, {{3, 2}, {1, 0, 2, 1}, {1, 2}, 2}};
  const Floats y = values(conv2d_shape(down));
  Conv up{{y, conv2d_shape(down)}, down.weight, {}, down.options};
  up.options.output_size = {11, 8};
  EXPECT_NEAR(std::inner_product(y.begin(), y.end(), forward(down, false).begin(), 0.0),
              std::inner_product(x.begin(), x.end(), forward(up, true).begin(), 0.0), 1e-3);
  for (const int threads : {2, 3, 8})
    EXPECT_TRUE(backward(down, false, y, threads) == backward(down, false, y));
}

TEST(Conv, BadShapesAreRefused) {
  const Floats values(18);
  const Tensor4 input{values, {1, 2, 3, 3}};
  EXPECT_FAILS(conv2d_shape({input, {values, {2, 1, 3, 3}}}),
               "has 2 channels, but the weight (2, 1, 3, 3) with groups = 1 needs 1");
  EXPECT_FAILS(conv2d_shape({input, {values, {1, 2, 9, 1}}}),
               "spans 9 leaves nothing of the height 3");
  EXPECT_FAILS(conv2d_shape({input, {values, {1, 2, 3, 4}}}), "has 18 values");
  EXPECT_FAILS(conv2d_shape({input, input, values}), "the bias has 18");
  EXPECT_FAILS(conv2d_shape({input, input, {}, {.stride = {0, 1}}}), "the stride is 0");
  EXPECT_FAILS(conv2d_shape({input, input, {}, {.padding = {60000, 0, 60000, 0}}}),
               "would hold more than");
  EXPECT_FAILS(conv2d(Context(1), {input, input}, {}), "out has 0 values");
}

}  // namespace
}  // namespace gradfold::ops
