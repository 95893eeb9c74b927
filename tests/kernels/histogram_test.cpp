#include "kernels/histogram.h"

#include <algorithm>
#include <cmath>

#include "support/bin_sums.h"
#include "support/checks.h"

namespace gradfold::kernels {
namespace {

using testing::for_each_target;
using testing::kFormats;
using testing::random_values;
using testing::Wide;

// Rows with whole-number gradients, so that the plain sums below are exact.
struct Rows {
  Rows(CellFormat format, size_t count, std::mt19937& random)
      : format(format),
        gradients(random_values<float>(random, count, -8192, 8192)),
        hessians(
            random_values<float>(random, count, 1, format == CellFormat::kCounted ? 1 : 16384)),
        cells(count * cell_words(format)) {
    quantise(format, gradients.data(), hessians.data(), count, 1, 1, cells.data());
    for (uint32_t row = 0; row < count; ++row) {
      if (random() % 3 == 0) list.push_back(row);
    }
    listed = list.size();
    list.resize(listed + kLookahead);
  }

  RowBlock block(bool use_list) const {
    return use_list ? RowBlock{.list = list.data(), .count = listed}
                    : RowBlock{.first = 2, .count = gradients.size() - 2};
  }

  template <class BinOf>
  void expect_sums(int64_t* narrow, size_t bins, RowBlock rows, const BinOf& bin_of) const {
    std::vector<Sums> expected(bins);
    for (size_t i = 0; i < rows.count; ++i) {
      const size_t row = rows.list != nullptr ? rows.list[i] : rows.first + i;
      expected[bin_of(row)] =
          expected[bin_of(row)] + Sums{std::lround(gradients[row]), std::lround(hessians[row]), 1};
    }
    const int64_t most = std::ranges::max(expected, {}, &Sums::count).count;
    EXPECT_GE(bound_counts(format, narrow, bins), most);
    EXPECT_LT(bound_counts(format, narrow, bins), 2 * most);
    Wide wide(bins);
    widen(format, narrow, bins, wide.sums(), false);
    widen(format, narrow, bins, wide.sums(), true);  // adds nothing if the first zeroed the cells
    for (size_t bin = 0; bin < bins; ++bin)
      ASSERT_EQ(sums_at(wide.sums(), bin), expected[bin]) << "bin " << bin;
  }

  CellFormat format;
  std::vector<float> gradients;
  std::vector<float> hessians;
  std::vector<int64_t> cells;
  std::vector<uint32_t> list;
  size_t listed;
};

void check_panel(CellFormat format, size_t features, int mode, std::mt19937& random) {
  SCOPED_TRACE(::testing::Message() << features << " features, mode " << mode);
  const Rows rows(format, 301, random);
  auto bins = random_values<uint8_t>(random, size_t{301} * 64, 0, 255);
  const Panel panel{bins.data(), 64, features};
  const RowBlock block = rows.block(mode > 0);
  std::vector<int64_t> narrow(features * kPanelFeatureStride * 2);
  if (mode == 2) {
    std::vector<int64_t> unused(narrow.size());
    for (const RowBlock stamped : {rows.block(features % 2 == 0), RowBlock{.count = 2}})
      accumulate_rows(format, panel, stamped, rows.cells.data(), 16384, unused.data(), true);
    const size_t first = features / 3;  // in two parts
    if (first > 0)
      accumulate_rows(format, panel.part(0, first), block, nullptr, 16384, narrow.data());
    accumulate_rows(format, panel.part(first, features - first), block, nullptr, 16384,
                    &narrow[first * kPanelFeatureStride]);
  } else {
    accumulate_rows(format, panel, block, rows.cells.data(), 16384, narrow.data());
  }
  for (size_t feature = 0; feature < features; ++feature) {
    rows.expect_sums(&narrow[feature * kPanelFeatureStride * cell_words(format)], 256, block,
                     [&](size_t row) { return bins[row * 64 + feature]; });
  }
}

TEST(Histogram, RowWiseEqualsPlainSums) {
  for_each_target([] {
    std::mt19937 random(1);
    for (const CellFormat format : kFormats) {
      for (size_t features = 1; features <= kMaxPanelFeatures; ++features) {
        for (int mode = 0; mode < (format == CellFormat::kFine ? 2 : 3); ++mode)
          check_panel(format, features, mode, random);
      }
    }
  });
}

template <class Bin>
void check_columns(CellFormat format, size_t count, size_t bins, bool use_list,
                   std::mt19937& random) {
  const Rows rows(format, 500, random);
  std::vector<std::vector<Bin>> columns(count);
  std::vector<std::vector<int64_t>> narrow(count, std::vector<int64_t>(2 * bins));
  std::vector<ColumnTarget<Bin>> targets;
  for (size_t c = 0; c < count; ++c) {
    columns[c] = random_values<Bin>(random, 500, 0, static_cast<int64_t>(bins) - 1);
    targets.push_back({columns[c].data(), narrow[c].data()});
  }
  std::vector<int64_t> scratch(1000);
  const RowBlock block = rows.block(use_list);
  accumulate_columns(format, targets, block,
                     order_cells(format, block, rows.cells.data(), scratch.data()));
  for (size_t c = 0; c < count; ++c) {
    rows.expect_sums(narrow[c].data(), bins, block, [&](size_t row) { return columns[c][row]; });
  }
}

TEST(Histogram, ColumnWiseEqualsPlainSums) {
  for_each_target([] {
    std::mt19937 random(2);
    for (const CellFormat format : kFormats) {
      for (size_t count = 1; count <= 9; ++count) {
        for (const bool use_list : {false, true}) {
          check_columns<uint8_t>(format, count, 256, use_list, random);
          check_columns<uint16_t>(format, count, 1000, use_list, random);
        }
      }
    }
  });
}

TEST(Histogram, AFullBlockOfExtremeRowsFitsOnePackedCell) {
  for_each_target([] {
    const auto rows = static_cast<int64_t>(block_limit(CellFormat::kPacked));
    for (const float gradient : {-1.0F, 1.0F}) {
      const float hessian = 1;
      std::vector<int64_t> narrow(kBinPadding);
      quantise(CellFormat::kPacked, &gradient, &hessian, 1, 1 << kPackedGradientBits,
               1 << kPackedHessianBits, narrow.data());
      narrow[0] *= rows;
      Wide wide(kBinPadding);
      widen(CellFormat::kPacked, narrow.data(), kBinPadding, wide.sums(), false);
      EXPECT_EQ(sums_at(wide.sums(), 0),
                (Sums{std::lround(gradient) * 8192 * rows, 16384 * rows, rows}));
    }
  });
}

TEST(Cells, RoundToNearestAndMeasureMagnitudes) {
  for_each_target([] {
    std::vector<float> values(37, 0.26F);
    values[36] = -7.9F;
    const std::vector<float> zeros(37);
    EXPECT_EQ(max_magnitude(values.data(), 37), 7.9F);
    EXPECT_EQ(sum_magnitudes(values.data(), 37, 8), 36 * 2 + 63);
    std::vector<uint8_t> mask(37, 1);
    mask[3] = 0;
    EXPECT_EQ(sum_squares_and_hessians(values.data(), nullptr, nullptr, 37, 8, 2),
              (std::array<int64_t, 2>{36 * 4 + 3994, 74}));
    EXPECT_EQ(sum_squares_and_hessians(values.data(), values.data(), mask.data(), 36, 8, 16),
              (std::array<int64_t, 2>{140, 140}));
    std::vector<int64_t> cells(74);
    quantise(CellFormat::kFine, values.data(), zeros.data(), 37, 2, 2, cells.data());
    EXPECT_EQ(cells[0], 1);
    EXPECT_EQ(cells[72], -16);
    EXPECT_EQ(cells[73], (1 << kCountBits) + 1);
    values[5] = NAN;
    EXPECT_TRUE(std::isnan(max_magnitude(values.data(), 37)));
  });
}

}  // namespace
}  // namespace gradfold::kernels
