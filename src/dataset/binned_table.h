#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/parallel.h"
#include "dataset/binning.h"
#include "table/field_reader.h"

namespace gradfold {

struct DeviceBins;

// A feature whose rows are nearly all in one bin: that of 0, which is bin 0 if zeros are missing.
struct SparseBins {
  uint16_t usual = 0;
  std::vector<uint32_t> rows;  // those in other bins, ascending
  std::vector<uint16_t> bins;
};

// How many of a spilled table's columns are read between releases.
inline constexpr size_t kSpilledColumnsAtOnce = 4;

// Every row's bin in every feature, a column at a time. Copies share the bins.
class BinnedTable {
 public:
  BinnedTable() = default;
  // If it `spills`, the dense columns lie on disk, and are in memory only from use to release.
  BinnedTable(const Context& context, std::span<const FieldReader> readers,
              const std::vector<FeatureBins>& bins, const RowSet& rows, bool spills = false);
  // The columns are fetched from the device when the host first reads one.
  BinnedTable(std::shared_ptr<const DeviceBins> made, const std::vector<FeatureBins>& bins,
              size_t rows);

  // All the bins, if they are on a device. Or else null.
  const DeviceBins* on_device() const { return storage_.size() == 1 ? on_device_.get() : nullptr; }

  // Becomes a copy of some rows of `source`, which has no sparse features, reusing its own memory.
  void copy_rows(const Context& context, const BinnedTable& source, std::span<const uint32_t> rows);

  // Adds more features of the same rows, which must be dense.
  void append(const BinnedTable& more);

  size_t rows() const { return rows_; }
  size_t features() const { return columns_.size(); }
  size_t bins(size_t feature) const { return columns_[feature].bins; }
  // The features whose rows are not all in one bin.
  std::vector<size_t> varying_features(const Workers& workers = {}) const;

  bool is_spilled() const { return is_spilled_; }
  void release() const;

  bool has_sparse() const { return !storage_.front()->sparse.empty(); }
  // Null for a dense feature. column() and visit() are for those alone.
  const SparseBins* sparse(size_t feature) const { return columns_[feature].sparse; }

  // A feature of more than 256 bins is wide, and has 16 bits a row in place of 8.
  bool is_wide(size_t feature) const { return bins(feature) > 256; }
  template <class Bin>
  const Bin* column(size_t feature) const {
    if (on_device_) fetch();
    return reinterpret_cast<const Bin*>(columns_[feature].dense);
  }

  // Calls visit(column) with a pointer of the feature's own width.
  template <class Visit>
  auto visit(size_t feature, const Visit& visit) const {
    return is_wide(feature) ? visit(column<uint16_t>(feature)) : visit(column<uint8_t>(feature));
  }

  // Calls use(bins) with a pointer to the feature's bins from rows.begin on. A sparse one is spread
  // out in `scratch`.
  template <class Visit>
  void visit_rows(size_t feature, Range rows, std::vector<uint16_t>& scratch,
                  const Visit& use) const {
    if (sparse(feature) != nullptr) return use(spread(*sparse(feature), rows, scratch));
    visit(feature, [&](const auto* bins) { use(bins + rows.begin); });
  }

 private:
  struct ColumnPlace {
    size_t bins = 0;
    uint8_t* dense = nullptr;
    SparseBins* sparse = nullptr;
  };

  struct Storage {
    Buffer<uint8_t> in_memory;
    std::shared_ptr<char> on_disk;  // used in place of `in_memory`
    size_t bytes = 0;
    std::vector<SparseBins> sparse;
    std::once_flag fetched;
  };

  static const uint16_t* spread(const SparseBins& column, Range rows,
                                std::vector<uint16_t>& scratch);
  void allocate(size_t rows, bool spills = false);
  void fetch() const;
  void fill_sparse(const Context& context, std::span<const FieldReader> readers,
                   const std::vector<FeatureBins>& bins, const RowSet& rows);

  size_t rows_ = 0;
  std::vector<ColumnPlace> columns_;
  std::vector<std::shared_ptr<Storage>> storage_{std::make_shared<Storage>()};
  bool is_spilled_ = false;
  std::shared_ptr<const DeviceBins> on_device_;  // those of the first storage
};

// Some rows of a binned table, which must outlive it. Their scores and targets go by position in
// it.
struct BinnedView {
  explicit BinnedView(const BinnedTable& whole) : table(&whole), rows(whole.rows()) {}
  BinnedView(const BinnedTable& whole, RowSet some) : table(&whole), rows(std::move(some)) {
    if (!is_whole()) positions = rows.positions();
  }

  bool is_whole() const { return rows.size() == table->rows(); }
  uint32_t position_of(uint32_t row) const { return is_whole() ? row : positions[row]; }

  const BinnedTable* table;
  RowSet rows;
  std::vector<uint32_t> positions;  // by row of the table; empty if it is whole
};

}  // namespace gradfold
