#include <cstdio>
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
      : depth_(depth),
        targets_(rows),
        scores_(rows),
        gradients_(rows),
        hessians_(rows),
        engine_(device, make_table(rows, widest),
                {rows, 1, scores_.data(), gradients_.data(), hessians_.data()},
                {{{PointLoss::kLogistic}}, targets_.data()}, size_t{1} << depth, 32) {}

  // Grows a tree a level at a time.
  void boost() {
    std::vector<size_t> features(kFeatures);
    std::iota(features.begin(), features.end(), 0);
    engine_.compute_gradients();
    const CellScale scale = engine_.start_tree(0, features);
    const SearchRules rules{
        .leaf = {.min_count = 20}, .max_cat_threshold = 32, .min_data_per_group = 20};
    std::deque<NodeSearch> nodes(1);
    engine_.expand({}, {{{&nodes[0]}}}, rules);
    BinnedTree tree;
    for (size_t level = 1, next = 0; next < nodes.size(); ++level) {
      const size_t first = tree.routings.size();
      std::vector<SearchPair> pairs;
      for (const size_t end = nodes.size(); next < end; ++next) {
        const NodeSearch& node = nodes[next];
        if (!node.split.found()) {
          tree.leaves.push_back({next, limited_step(rules.leaf, node.sums, {}) * scale.hessian /
                                           scale.gradient / 10});
          continue;
        }
        tree.routings.push_back(
            {next, nodes.size(), node.split.feature, rule_of(node.split, tree)});
        NodeSearch* left = &nodes.emplace_back(NodeSearch{nodes.size(), node.split.left});
        NodeSearch* right =
            &nodes.emplace_back(NodeSearch{nodes.size(), node.sums - node.split.left});
        if (left->sums.count > right->sums.count) std::swap(left, right);
        if (level < depth_) pairs.push_back({left, right, next});
      }
      engine_.expand(std::span(tree.routings).subspan(first), pairs, rules);
    }
    engine_.add_tree(tree, 0, true);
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
    DeviceTable table(facts, rows);
    const Random random(1, Purpose::kWeights);
    for (size_t row = 0; row < rows; ++row) {
      uint8_t* bins = &table.bins[row * table.stride];
      for (size_t feature = 0; feature < kFeatures; ++feature)
        bins[feature] = random.bits(row * 32 + feature) & 255;
      if (widest > 256) bins[kFeatures] = random.bits(row * 32 + kFeatures) % (widest / 256);
      const int signal =
          bins[0] % 3 * 60 + bins[1] * bins[2] / 256 + bins[table.stride - 1] % 16 * 4;
      targets_[row] = random.uniform(row * 32 + 31) * 400 < signal ? 1 : 0;
    }
    return table;
  }

  static kernels::BinRule rule_of(const Split& split, BinnedTree& tree) {
    if (split.feature != 0) return {split.last_left, split.missing_left};
    std::vector<uint8_t>& goes_right = tree.tables.emplace_back(256, 1);
    goes_right[0] = split.missing_left ? 0 : 1;
    for (const uint16_t bin : split.left_bins) goes_right[bin] = 0;
    return {.goes_right = goes_right.data()};
  }

  size_t depth_;
  std::vector<double> targets_;
  std::vector<double> scores_;
  std::vector<float> gradients_;
  std::vector<float> hessians_;
  DeviceEngine engine_;
};

std::vector<double> scores_on(Device& device, size_t memory_cap) {
  device.memory_cap = memory_cap;
  Problem problem(device, 100'000, 4096, 4);
  for (int round = 0; round < 2; ++round) problem.boost();
  device.memory_cap = 0;
  return problem.scores();
}

}  // namespace

void check_trees(Device& device, Device& host) {
  const std::vector<double> expected = scores_on(host, 0);
  testing::require(expected.front() != expected.back(), "the trees did not split");
  testing::require(scores_on(device, 0) == expected, "resident trees differ from the CPU's");
  testing::require(scores_on(device, 1'500'000) == expected,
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
