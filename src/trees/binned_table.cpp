#include "trees/binned_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/parallel.h"
#include "kernels/ranks.h"

namespace gradfold {

void BinnedTable::allocate(size_t rows) {
  rows_ = rows;
  size_t bytes = 0;
  for (size_t feature = 0; feature < features(); ++feature) {
    columns_[feature].offset = bytes;
    // An odd number of cache lines keeps one row's bins out of the same cache set.
    bytes += (ceil_div(rows * (is_wide(feature) ? 2 : 1), 64) | 1) * 64;
  }
  bytes_.reset(bytes);
}

BinnedTable::BinnedTable(const Context& context, const std::vector<FieldReader>& readers,
                         const std::vector<FeatureBins>& bins, const RowSet& rows) {
  std::vector<kernels::EdgeSearch> searches;
  for (const FeatureBins& feature : bins) {
    columns_.push_back({.bins = feature.count});
    searches.emplace_back(feature.edges);
  }
  allocate(rows.size());
  // A slice is short so that a row-major source stays in cache from one feature to the next.
  constexpr size_t kSliceRows = 1024;
  for_each_slice(context, rows_, kSliceRows, [&](Range slice, size_t) {
    std::array<double, kSliceRows> block;
    const std::span<double> values(block.data(), slice.size());
    for (size_t feature = 0; feature < features(); ++feature) {
      readers[feature].read(rows, slice.begin, values);
      visit(feature, [&]<class Bin>(const Bin* column) {
        Bin* out = writable(column) + slice.begin;
        if (!bins[feature].categorical) return searches[feature].rank(values, out);
        for (const double code : values) *out++ = static_cast<Bin>(std::isnan(code) ? 0 : code + 1);
      });
    }
  });
}

void BinnedTable::copy_rows(const Context& context, const BinnedTable& source,
                            std::span<const uint32_t> rows) {
  columns_ = source.columns_;
  allocate(rows.size());
  for_each_slice(context, rows_, 4096, [&](Range slice, size_t) {
    const std::span<const uint32_t> picked = rows.subspan(slice.begin, slice.size());
    for (size_t feature = 0; feature < features(); ++feature) {
      source.visit(feature, [&]<class Bin>(const Bin* from) {
        Bin* __restrict to = writable(column<Bin>(feature)) + slice.begin;
        for (const uint32_t row : picked) *to++ = from[row];
      });
    }
  });
}

bool BinnedTable::varies(size_t feature) const {
  return visit(feature, [&](const auto* column) {
    return std::adjacent_find(column, column + rows_, std::not_equal_to<>()) != column + rows_;
  });
}

}  // namespace gradfold
