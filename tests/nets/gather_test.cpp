#include <map>
#include "nets/optim/gradient_gather.h"
#include "support/checks.h"

namespace gradfold {
namespace {

using testing::random_values;

struct Case {
  size_t table_rows;
  size_t samples;
  size_t longest;
  size_t parts;
};

// Two uses of a table, the second with a gradient for each index. The sums must be those of a plain
// loop to the bit, since the bands follow the processor's cache.
void check_gather(const Context& context, Case shape) {
  constexpr size_t kWidth = 64;
  std::mt19937 random(1);
  std::vector<uint64_t> offsets{0};
  for (size_t sample = 0; sample < shape.samples; ++sample)
    offsets.push_back(offsets.back() + random() % (shape.longest + 1));
  const auto last_row = static_cast<int64_t>(shape.table_rows) - 1;
  const std::array indices{random_values<uint32_t>(random, offsets.back(), 0, last_row),
                           random_values<uint32_t>(random, offsets.back(), 0, last_row / 2)};
  const Feeds feeds{
      shape.samples,
      {{nullptr, offsets.data(), indices[0].data()}, {nullptr, offsets.data(), indices[1].data()}}};
  RowIndex index({.shape = {shape.table_rows, kWidth}, .uses = {{0, false}, {1, true}}});
  index.build(context, feeds);
  auto gradients = random_values<float>(random, index.sources() * kWidth, -1000, 1000);
  for (float& value : gradients) value /= 7;

  std::map<uint32_t, std::array<float, kWidth>> wanted;
  for (const size_t use : {0, 1}) {
    for (size_t sample = 0; sample < shape.samples; ++sample) {
      for (size_t entry = offsets[sample]; entry < offsets[sample + 1]; ++entry) {
        const float* gradient = &gradients[(use == 0 ? sample : shape.samples + entry) * kWidth];
        for (float& sum : wanted[indices[use][entry]]) sum += *gradient++;
      }
    }
  }

  GradientGather gather(index);
  gather.plan(context, shape.parts, kWidth, kWidth);
  decltype(wanted) got;
  std::vector<float> sums(GradientGather::kChunkFloats);
  for (size_t chunk = 0; chunk < gather.chunks_of(shape.parts - 1).end; ++chunk) {
    gather.sum(chunk, {{gradients.data(), kWidth}, kWidth}, sums.data());
    const Range rows = gather.rows_of(chunk);
    for (size_t i = 0; i < rows.size(); ++i)
      std::copy_n(&sums[i * kWidth], kWidth, got[index.rows()[rows.begin + i]].begin());
  }
  EXPECT_TRUE(got == wanted) << shape.table_rows << " rows, " << shape.samples << " samples";
}

TEST(GradientGather, AddsEachRowsGradientsInOrder) {
  for (const int threads : {1, 5}) {
    // The cases are: counted and summed in bands, counted and summed in chunks, sorted, tiny,
    // empty.
    for (const Case shape : {Case{40, 3000, 16, 1},
                             {3000, 3000, 16, 7},
                             {900000, 2000, 4, 3},
                             {5, 3, 2, 4},
                             {5, 3, 0, 2}})
      check_gather(Context(threads), shape);
  }
}

}  // namespace
}  // namespace gradfold
