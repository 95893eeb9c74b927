#include <cstdio>
#include <cstring>
#include <numeric>

#include "check/checks.h"
#include "support/stream_cases.h"
#include "trees/device/device_engine.h"

namespace gradfold {
namespace {

constexpr uint32_t kFeatures = 28;

// A binary problem on random bins, with one categorical feature and one too wide for local memory.
class Problem {
 public:
  Problem(Device& device, size_t rows, uint32_t widest, size_t depth)
      : settings_(level_by_level(depth)),
        targets_(rows),
        scores_(rows),
        gradients_(rows),
        hessians_(rows),
        engine_(device, make_table(rows, widest),
                {rows, 1, scores_.data(), gradients_.data(), hessians_.data()},
                {{{PointLoss::kLogistic}}, targets_.data()}, settings_, bins_) {}

  void boost() {
    std::vector<size_t> features(kFeatures);
    std::iota(features.begin(), features.end(), 0);
    engine_.compute_gradients();
    engine_.add_tree(engine_.grow_tree({0, features, Random(0, Purpose::kNode), 0.1, 4}).binned, 0,
                     true);
  }

  const std::vector<double>& scores() {
    engine_.fetch_scores();
    return scores_;
  }

 private:
  DeviceTable make_table(size_t rows, uint32_t widest) {
    std::vector<FeatureFacts> facts;
    for (uint32_t feature = 0; feature < kFeatures; ++feature)
      facts.push_back({feature, feature + 1 < kFeatures ? 256 : widest, feature == 0});
    std::vector<size_t> counts;
    for (const FeatureFacts& feature : facts) {
      bins_.push_back({feature.categorical, feature.bins});
      counts.push_back(feature.bins);
    }
    DeviceTable table{facts, on_device::RowLayout(counts)};
    table.bins.resize(rows * table.layout.bytes());
    const Random random(1, Purpose::kWeights);
    for (size_t row = 0; row < rows; ++row) {
      uint8_t* bins = &table.bins[row * table.layout.bytes()];
      uint64_t bin = 0;
      for (const FeatureFacts& feature : facts) {
        bin = random.bits(row * 32 + feature.feature) % feature.bins;
        const on_device::BinPlace place = table.layout.places[feature.feature];
        std::memcpy(bins + place.byte, &bin, 1 + place.wide);
      }
      const uint64_t signal = bins[0] % 3 * 60 + bins[1] * bins[2] / 256 + bin * 64 / widest;
      targets_[row] = random.uniform(row * 32 + 31) * 400 < static_cast<double>(signal) ? 1 : 0;
    }
    return table;
  }

  static FitSpec level_by_level(size_t depth) {
    FitSpec options;
    options.trees.grow_policy = GrowPolicy::kDepthwise;
    options.trees.max_depth = static_cast<int64_t>(depth);
    options.trees.num_leaves = size_t{1} << depth;
    options.trees.min_data_per_group = 20;
    return options;
  }

  TreeSettings settings_;
  std::vector<FeatureBins> bins_;
  std::vector<double> targets_;
  std::vector<double> scores_;
  std::vector<float> gradients_;
  std::vector<float> hessians_;
  DeviceEngine engine_;
};

std::vector<double> scores_on(Device& device, size_t memory_cap) {
  device.memory_cap = memory_cap;
  Problem problem(device, 100'000, 16384, 4);
  for (int round = 0; round < 2; ++round) problem.boost();
  device.memory_cap = 0;
  return problem.scores();
}

}  // namespace

void check_trees(Device& device, Device& host) {
  const std::vector<double> expected = scores_on(host, 0);
  testing::require(expected.front() != expected.back(), "the trees did not split");
  testing::require(scores_on(device, 0) == expected, "resident trees differ from the CPU's");
  testing::require(scores_on(device, 2'400'000) == expected,
                   "streamed trees differ from the CPU's");
  testing::require(device.most_batches >= 10, "the rows were not streamed");
}

void time_trees(Device& device, size_t rows) {
  constexpr int kRounds = 20;
  Problem problem(device, rows, 256, 8);
  const double seconds = seconds_for(
      [&] {
        for (int round = 0; round < kRounds; ++round) problem.boost();
        problem.scores();
      },
      2);
  std::printf("trees of depth 8 on %zu x %u: %.1f ms each\n", rows, kFeatures,
              1e3 * seconds / kRounds);
}

}  // namespace gradfold
