#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/platform/cpu_limits.h"
#include "device/plugins.h"
#include "kernels/bin_sums.h"
#include "kernels/histogram.h"
#include "ops/row_cells.h"
#include "ops/segment_op.h"

namespace gradfold::ops {
namespace {

using namespace kernels;

constexpr size_t kBlockRows = 16384;
constexpr size_t kByteBins = 256;

void check_inputs(const Context& context, Matrix<const uint8_t> bins, size_t bin_count,
                  std::span<const float> gradients, std::span<const float> hessians) {
  if (bin_count < 1 || bin_count > kByteBins)
    fail_usage("the bin count is {}, outside the range [1, 256]", bin_count);
  check_size("gradients", gradients.size(), bins.rows, 1);
  if (!hessians.empty()) check_size("hessians", hessians.size(), bins.rows, 1);
  for_each_slice(context, bins.rows, kBlockRows, [&](Range rows, size_t) {
    for (size_t row = rows.begin; row < rows.end; ++row) {
      if (!std::isfinite(gradients[row]))
        fail("gradients[{}] is {}, but must be finite", row, gradients[row]);
      if (!hessians.empty() && !(hessians[row] >= 0 && std::isfinite(hessians[row]))) {
        fail("hessians[{}] is {}, but must be finite and not negative", row, hessians[row]);
      }
    }
    const std::span<const uint8_t> block(bins.data + rows.begin * bins.width,
                                         rows.size() * bins.width);
    uint8_t largest = 0;
    for (const uint8_t bin : block) largest = std::max(largest, bin);
    if (largest < bin_count) return;
    const size_t at = std::find(block.begin(), block.end(), largest) - block.begin();
    fail("bins[{}, {}] is {}, outside the range [0, {})", rows.begin + at / bins.width,
         at % bins.width, largest, bin_count);
  });
}

// Copies the row list, with room at its end for the kernel to look ahead.
Buffer<uint32_t> checked_rows(const Context& context, Indices rows, size_t limit) {
  check_indices(context, "rows", rows, limit);
  Buffer<uint32_t> list(rows.size() + kLookahead, 0);
  Internals::visit(rows, [&](const auto* given) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i > 0 && given[i] <= given[i - 1])
        fail("rows[{}] is {}, but must be above the one before, {}", i, given[i], given[i - 1]);
      list[i] = static_cast<uint32_t>(given[i]);
    }
  });
  return list;
}

}  // namespace

std::vector<HistogramBin> gradient_histogram(const Context& context, Matrix<const uint8_t> bins,
                                             size_t bin_count, std::span<const float> gradients,
                                             std::span<const float> hessians,
                                             std::optional<Indices> rows) {
  require_cpu(context, "gradient histograms outside a fit");
  check_inputs(context, bins, bin_count, gradients, hessians);
  const Buffer<uint32_t> list = rows ? checked_rows(context, *rows, bins.rows) : Buffer<uint32_t>();
  RowCells cells;
  cells.quantise(context, gradients, hessians.empty() ? nullptr : hessians.data(),
                 Precision::kFinest);
  const CellScale scale = cells.scale();

  // Integer sums are exact, so each thread may keep one whatever blocks it is given.
  const size_t size = bins.width * kByteBins;
  const auto sums_in = [size](Buffer<int64_t>& words) {
    return BinSums{words.data(), words.data() + size, words.data() + 2 * size};
  };
  std::vector<Buffer<int64_t>> wide(context.threads());
  std::vector<Buffer<int64_t>> narrow(context.threads());
  const size_t l1_bytes = cache_sizes().l1;
  for_each_slice(
      context, rows ? rows->size() : bins.rows, kBlockRows, [&](Range range, size_t thread) {
        if (narrow[thread].empty()) {
          wide[thread] = Buffer<int64_t>(3 * size, 0);
          narrow[thread] = Buffer<int64_t>(2 * kMaxPanelFeatures * kPanelFeatureStride, 0);
        }
        const RowBlock block{rows ? &list[range.begin] : nullptr, range.begin, range.size()};
        for (size_t first = 0; first < bins.width; first += kMaxPanelFeatures) {
          // Only stamping writes to a panel.
          const Panel panel{const_cast<uint8_t*>(bins.data) + first, bins.width,
                            std::min(kMaxPanelFeatures, bins.width - first)};
          accumulate_rows(scale.format, panel, block, cells.data(), l1_bytes,
                          narrow[thread].data());
          for (size_t i = 0; i < panel.features; ++i) {
            widen(scale.format, &narrow[thread][i * kPanelFeatureStride * cell_words(scale.format)],
                  kByteBins, sums_in(wide[thread]).at((first + i) * kByteBins), true);
          }
        }
      });

  Buffer<int64_t> total(3 * size, 0);
  for (Buffer<int64_t>& part : wide) {
    if (!part.empty()) add_sums(sums_in(total), sums_in(part), size);
  }
  std::vector<HistogramBin> histogram(bins.width * bin_count);
  for (size_t i = 0; i < histogram.size(); ++i) {
    const BinSums sums = sums_in(total).at(i / bin_count * kByteBins + i % bin_count);
    histogram[i] = {static_cast<double>(*sums.gradient) / scale.gradient,
                    static_cast<double>(*sums.hessian) / scale.hessian, *sums.count};
  }
  return histogram;
}

}  // namespace gradfold::ops
