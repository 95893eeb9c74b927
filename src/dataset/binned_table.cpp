#include "dataset/binned_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/platform/files.h"
#include "core/platform/spool.h"
#include "dataset/device_bins.h"
#include "kernels/ranks.h"

namespace gradfold {
namespace {

// An entry of a sparse feature costs about as much as this many rows of a dense one.
constexpr size_t kRowsPerEntry = 8;

}  // namespace

void BinnedTable::release() const {
  for (const std::shared_ptr<Storage>& storage : storage_) {
    if (storage->on_disk) release_pages({storage->on_disk.get(), storage->bytes});
  }
}

void BinnedTable::allocate(size_t rows, bool spills) {
  rows_ = rows;
  // An odd number of cache lines keeps one row's bins out of the same cache set.
  const auto bytes_of = [&](size_t feature) {
    return sparse(feature) != nullptr ? 0
                                      : (ceil_div(rows * (is_wide(feature) ? 2 : 1), 64) | 1) * 64;
  };
  Storage& storage = *storage_.front();
  storage.bytes = 0;
  for (size_t feature = 0; feature < features(); ++feature) storage.bytes += bytes_of(feature);
  is_spilled_ = spills && storage.bytes > 0;
  if (is_spilled_) {
    Spool spool;
    spool.grow(storage.bytes);
    storage.on_disk = spool.map();
  } else {
    storage.in_memory.reset(storage.bytes);
  }
  uint8_t* next =
      is_spilled_ ? reinterpret_cast<uint8_t*>(storage.on_disk.get()) : storage.in_memory.data();
  for (size_t feature = 0; feature < features(); ++feature)
    columns_[feature].dense = std::exchange(next, next + bytes_of(feature));
}

void BinnedTable::append(const BinnedTable& more) {
  columns_.insert(columns_.end(), more.columns_.begin(), more.columns_.end());
  storage_.insert(storage_.end(), more.storage_.begin(), more.storage_.end());
  is_spilled_ = is_spilled_ || more.is_spilled_;
}

BinnedTable::BinnedTable(const Context& context, std::span<const FieldReader> readers,
                         const std::vector<FeatureBins>& bins, const RowSet& rows, bool spills) {
  const auto is_sparse = [&](const FieldReader& reader) {
    return reader.is_sparse() && reader.stored_count() * kRowsPerEntry <= rows.size();
  };
  std::vector<SparseBins>& sparse = storage_.front()->sparse;
  sparse.resize(std::ranges::count_if(readers, is_sparse));
  std::vector<std::pair<size_t, kernels::EdgeSearch>> dense;
  columns_.resize(bins.size());
  for (size_t feature = 0; feature < bins.size(); ++feature) {
    columns_[feature].bins = bins[feature].count;
    if (is_sparse(readers[feature])) {
      columns_[feature].sparse = &sparse[feature - dense.size()];
    } else {
      dense.emplace_back(feature, bins[feature].edges);
    }
  }
  allocate(rows.size(), spills);
  if (has_sparse()) fill_sparse(context, readers, bins, rows);
  // A slice is short so that a row-major source stays in cache from one feature to the next.
  constexpr size_t kSliceRows = 1024;
  constexpr size_t kRowsBetweenReleases = 128 * kSliceRows;
  for_each_slice(context, rows_, kSliceRows, [&](Range slice, size_t) {
    if (slice.begin % kRowsBetweenReleases == 0) release();
    std::array<double, kSliceRows> block;
    const std::span<double> values(block.data(), slice.size());
    for (const auto& search : dense) {
      const size_t feature = search.first;
      if (!bins[feature].unused) {
        readers[feature].read(rows, slice.begin, values);
      } else {
        block.fill(0);
      }
      visit(feature, [&]<class Bin>(const Bin*) {
        Bin* out = reinterpret_cast<Bin*>(columns_[feature].dense) + slice.begin;
        if (!bins[feature].categorical) return search.second.rank(values, out);
        for (const double code : values) *out++ = static_cast<Bin>(std::isnan(code) ? 0 : code + 1);
      });
    }
  });
}

BinnedTable::BinnedTable(std::shared_ptr<const DeviceBins> made,
                         const std::vector<FeatureBins>& bins, size_t rows)
    : on_device_(std::move(made)) {
  for (const FeatureBins& feature : bins) columns_.push_back({feature.count});
  allocate(rows);
}

void BinnedTable::fetch() const {
  std::call_once(storage_.front()->fetched, [&] {
    constexpr size_t kFetchedBytes = size_t{1} << 20;
    const on_device::RowLayout& layout = on_device_->layout;
    const size_t size = ceil_div(kFetchedBytes, layout.bytes());
    Buffer<uint8_t> fetched(size * layout.bytes());
    for (size_t first = 0; first < rows_; first += size) {
      const size_t count = std::min(size, rows_ - first);
      on_device_->device->queue().download_now(fetched.data(),
                                               on_device_->memory.data() + first * layout.bytes(),
                                               count * layout.bytes());
      for (size_t feature = 0; feature < layout.places.size(); ++feature) {
        const auto turn = [&]<class Bin>(Bin* out) {
          for (size_t row = 0; row < count; ++row)
            std::memcpy(out + row, &fetched[row * layout.bytes() + layout.places[feature].byte],
                        sizeof(Bin));
        };
        uint8_t* dense = columns_[feature].dense;
        is_wide(feature) ? turn(reinterpret_cast<uint16_t*>(dense) + first) : turn(dense + first);
      }
    }
  });
}

void BinnedTable::fill_sparse(const Context& context, std::span<const FieldReader> readers,
                              const std::vector<FeatureBins>& bins, const RowSet& rows) {
  const std::vector<uint32_t> positions = rows.positions();
  for_each_slice(context, features(), 64, [&](Range slice, size_t) {
    std::vector<uint32_t> places;
    std::vector<double> values;
    std::vector<uint16_t> ranks;
    for (size_t feature = slice.begin; feature < slice.end; ++feature) {
      if (sparse(feature) == nullptr) continue;
      SparseBins& column = *columns_[feature].sparse;
      column.usual = 1;
      if (bins[feature].unused) continue;
      readers[feature].read_stored(positions, places, values);
      values.push_back(readers[feature].unstored_value());
      ranks.resize(values.size());
      kernels::EdgeSearch(bins[feature].edges).rank(values, ranks.data());
      column.usual = ranks.back();
      column.rows.reserve(places.size());
      column.bins.reserve(places.size());
      for (size_t i = 0; i < places.size(); ++i) {
        if (ranks[i] == column.usual) continue;
        column.rows.push_back(places[i]);
        column.bins.push_back(ranks[i]);
      }
    }
  });
}

const uint16_t* BinnedTable::spread(const SparseBins& column, Range rows,
                                    std::vector<uint16_t>& scratch) {
  scratch.assign(rows.size(), column.usual);
  for (auto row = std::lower_bound(column.rows.begin(), column.rows.end(), rows.begin);
       row != column.rows.end() && *row < rows.end; ++row) {
    scratch[*row - rows.begin] = column.bins[row - column.rows.begin()];
  }
  return scratch.data();
}

void BinnedTable::copy_rows(const Context& context, const BinnedTable& source,
                            std::span<const uint32_t> rows) {
  columns_ = source.columns_;
  allocate(rows.size());
  for_each_slice(context, rows_, 4096, [&](Range slice, size_t) {
    const std::span<const uint32_t> picked = rows.subspan(slice.begin, slice.size());
    for (size_t feature = 0; feature < features(); ++feature) {
      source.visit(feature, [&]<class Bin>(const Bin* from) {
        Bin* __restrict to = reinterpret_cast<Bin*>(columns_[feature].dense) + slice.begin;
        for (const uint32_t row : picked) *to++ = from[row];
      });
    }
  });
}

std::vector<size_t> BinnedTable::varying_features(const Workers& workers) const {
  if (on_device() != nullptr) return on_device_->varying_features;
  // The least and the greatest of some of a feature's bins, which differ if any do.
  struct Seen {
    size_t least = SIZE_MAX;
    size_t most = 0;

    void merge(Seen other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
  };
  std::vector<Seen> seen(features());
  for (size_t feature = 0; feature < features() && rows_ > 0; ++feature) {
    if (sparse(feature) != nullptr) {
      seen[feature] = {0, sparse(feature)->rows.size()};
      continue;
    }
    visit(feature, [&](const auto* column) {
      const auto* change = std::adjacent_find(column, column + rows_, std::not_equal_to<>());
      const size_t other = change != column + rows_ ? change[1] : *column;
      seen[feature] = {std::min<size_t>(*column, other), std::max<size_t>(*column, other)};
    });
    release();
  }
  workers.merge(std::span(seen));
  std::vector<size_t> found;
  for (size_t feature = 0; feature < features(); ++feature) {
    if (seen[feature].least < seen[feature].most) found.push_back(feature);
  }
  return found;
}

}  // namespace gradfold
