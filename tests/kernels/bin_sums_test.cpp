#include "support/bin_sums.h"

#include <cmath>
#include <numeric>

#include "support/checks.h"

namespace gradfold::kernels {
namespace {

using testing::for_each_target;
using testing::kFormats;
using testing::random_values;
using testing::Wide;

TEST(BinSums, AddAndCumulate) {
  for_each_target([] {
    Wide a(16);
    Wide b(16);
    std::iota(b.words.begin(), b.words.end(), 0);
    add_sums(a.sums(), b.sums(), 16);
    EXPECT_EQ(sums_at(a.sums(), 15), (Sums{14, 30, 46}));
    cumulate(a.sums(), 16);
    for (int64_t bin = 0; bin < 16; ++bin) {
      const int64_t sum = bin * (bin - 1) / 2 - 1;
      EXPECT_EQ(sums_at(a.sums(), bin), (Sums{sum, sum + 16 * (bin + 1), sum + 32 * (bin + 1)}));
    }
  });
}

// One feature of one node, with up to `most` rows in a bin and sums as large as its format allows.
struct Node {
  Node(CellFormat format, size_t bins, int64_t most, std::mt19937& random) : cumulative(bins) {
    const int64_t unit = format == CellFormat::kPacked ? 8192 : (int64_t{1} << 45) / most / 64;
    for (size_t bin = 0; bin < bins; ++bin) {
      const int64_t count = random() % 3 == 0 ? 0 : random_values<int64_t>(random, 1, 1, most)[0];
      const int64_t hessian = std::max<int64_t>(2 * unit >> random() % 30, 1);
      in_bins.push_back({count * random_values<int64_t>(random, 1, -unit, unit)[0],
                         count * (format == CellFormat::kCounted ? 1 : hessian), count});
      store_sums(cumulative.sums(), bin, total = total + in_bins.back());
    }
  }

  // By the plain loop, with the missing values on either side.
  double best_score(const SplitRules& rules) {
    double best = 0;
    for (size_t bin = 0; bin < in_bins.size(); ++bin) {
      for (const Sums excluded : {Sums{}, in_bins[0]}) {
        const Sums left = sums_at(cumulative.sums(), bin) - excluded;
        if (rules.allows(left) && rules.allows(total - left))
          best = std::max(best, rules.score(left, total - left));
      }
    }
    return best;
  }

  std::vector<Sums> in_bins;
  Wide cumulative;
  Sums total;
};

std::vector<int64_t> cells_of(CellFormat format, const std::vector<Sums>& in_bins) {
  std::vector<int64_t> cells;
  for (const auto [gradient, hessian, count] : in_bins) {
    if (format == CellFormat::kFine) cells.push_back(gradient);
    cells.push_back(format == CellFormat::kPacked
                        ? (((gradient << kPackedFieldBits) + hessian) << kPackedCountBits) + count
                        : ((format == CellFormat::kFine ? hessian : gradient) << kCountBits) +
                              count);
  }
  return cells;
}

void check_division(CellFormat format, int trial, std::mt19937& random) {
  const size_t bins = kBinPadding * (1 + random() % 4);
  constexpr std::array<int64_t, 4> kMostRows{3, 120, 2000, 100000};
  std::array nodes{Node(format, bins, kMostRows[trial % 4], random),
                   Node(format, bins, kMostRows[trial / 4 % 4], random)};
  const SplitRules rules{0, trial % 3 * 0.37 * static_cast<double>(random() % 1000), 1,
                         1 + trial % 5};
  const auto packing = [&](Sums total) { return packing_for(format, total.count); };

  Wide parent = nodes[0].cumulative;
  add_sums(parent.sums(), nodes[1].cumulative.sums(), bins);
  std::array<std::vector<int64_t>, 2> stored;
  stored.fill(std::vector<int64_t>(3 * bins));
  const PackedSums above{packing(nodes[0].total + nodes[1].total), stored[1].data(), bins};
  pack_sums(parent.sums(), bins, above);

  Wide wide(bins);
  RawSums raw{format, nullptr, wide.sums()};
  std::vector<int64_t> cells;
  if (trial % 7 > 0 && std::cmp_less_equal(kMostRows[trial % 4], block_limit(format))) {
    cells = cells_of(format, nodes[0].in_bins);
    raw.narrow = cells.data();
  } else {
    for (size_t bin = 0; bin < bins; ++bin) store_sums(raw.wide, bin, nodes[0].in_bins[bin]);
  }

  // A bar just under the best score must let the feature pass, and one a little over it must not.
  std::array<Child, 2> children;
  std::array<bool, 2> expected{};
  for (const size_t side : {0, 1}) {
    const double best = nodes[side].best_score(rules);
    expected[side] = best > 0 && random() % 2 == 0;
    children[side] = {{packing(nodes[side].total), stored[side].data(), bins},
                      nodes[side].total,
                      expected[side] ? std::nextafter(best, 0) : best * 1.0001};
  }
  EXPECT_EQ(divide_sums(raw, bins, above, children, rules), expected);
  EXPECT_EQ(cells, std::vector<int64_t>(cells.size()));
  for (const size_t side : {0, 1}) {
    unpack_sums(children[side].cumulative, bins, wide.sums());
    EXPECT_EQ(wide.words, nodes[side].cumulative.words) << "side " << side;
  }
}

TEST(BinSums, DividingEqualsThePlainLoops) {
  for_each_target([] {
    std::mt19937 random(4);
    for (int trial = 0; trial < 1000 && !HasFailure(); ++trial) {
      for (const CellFormat format : kFormats) {
        SCOPED_TRACE(::testing::Message()
                     << "trial " << trial << ", format " << static_cast<int>(format));
        check_division(format, trial, random);
      }
    }
  });
}

TEST(SplitScan, EqualsThePlainLoop) {
  for_each_target([] {
    std::mt19937 random(3);
    for (int trial = 0; trial < 500; ++trial) {
      const size_t bins = kBinPadding * (1 + random() % 8);
      Wide wide(bins);
      const BinSums sums = wide.sums();
      for (size_t bin = 0; bin < bins; ++bin) {
        const auto draw = random_values<int64_t>(random, 3, 0, 3);  // empty bins make ties
        sums.count[bin] = draw[0];
        sums.hessian[bin] = draw[0] * (draw[1] + 1) << 30;
        sums.gradient[bin] = draw[0] * (draw[2] * 2 - 3) * 1234567891;
      }
      cumulate(sums, bins);
      const Sums total = sums_at(sums, bins - 1);
      const Sums excluded = trial % 2 == 0 ? Sums{} : sums_at(sums, 0);
      const SplitRules rules{trial % 3 * 1e9, trial % 5 * 1e8, int64_t{1} << (trial % 36),
                             1 + trial % 7};
      ScanResult expected{rules.score(total), 0};
      for (size_t bin = 0; bin < bins; ++bin) {
        const Sums left = sums_at(sums, bin) - excluded;
        if (rules.allows(left) && rules.allows(total - left) &&
            rules.score(left, total - left) > expected.score) {
          expected = {rules.score(left, total - left), bin};
        }
      }
      const ScanResult found = scan_splits(sums, bins, excluded, total, rules, rules.score(total));
      ASSERT_EQ(found.score, expected.score) << "trial " << trial;
      ASSERT_EQ(found.bin, expected.bin) << "trial " << trial;
    }
  });
}

}  // namespace
}  // namespace gradfold::kernels
