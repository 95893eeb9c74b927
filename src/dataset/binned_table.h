#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/parallel.h"
#include "dataset/binning.h"
#include "table/field_reader.h"

namespace gradfold {

// A feature whose rows are nearly all in one bin, which is never bin 0.
struct SparseBins {
  uint16_t usual = 0;
  std::vector<uint32_t> rows;  // those in other bins, ascending
  std::vector<uint16_t> bins;
};

// How many of a spilled table's columns are read between releases.
inline constexpr size_t kSpilledColumnsAtOnce = 4;

// Every row's bin in every feature, a column at a time.
class BinnedTable {
 public:
  BinnedTable() = default;
  // If it `spills`, the dense columns lie on disk, and are in memory only from use to release.
  BinnedTable(const Context& context, const std::vector<FieldReader>& readers,
              const std::vector<FeatureBins>& bins, const RowSet& rows, bool spills = false);

  // Becomes a copy of some rows of `source`, which has no sparse features, reusing its own memory.
  void copy_rows(const Context& context, const BinnedTable& source, std::span<const uint32_t> rows);

  size_t rows() const { return rows_; }
  size_t features() const { return columns_.size(); }
  size_t bins(size_t feature) const { return columns_[feature].bins; }
  // Those in which the rows differ, so that they can split them.
  std::vector<size_t> varying_features(const Workers& workers = {}) const;

  bool is_spilled() const { return spilled_ != nullptr; }
  void release() const;

  bool has_sparse() const { return !sparse_.empty(); }
  // Null for a dense feature. column() and visit() are for those alone.
  const SparseBins* sparse(size_t feature) const {
    return columns_[feature].is_sparse ? &sparse_[columns_[feature].offset] : nullptr;
  }

  // A feature of more than 256 bins is wide, and has 16 bits a row in place of 8.
  bool is_wide(size_t feature) const { return bins(feature) > 256; }
  template <class Bin>
  const Bin* column(size_t feature) const {
    return reinterpret_cast<const Bin*>(start() + columns_[feature].offset);
  }

  // Calls visit(column) with a pointer of the feature's own width.
  template <class Visit>
  auto visit(size_t feature, const Visit& visit) const {
    return is_wide(feature) ? visit(column<uint16_t>(feature)) : visit(column<uint8_t>(feature));
  }

  // As visit, from the first of `rows` on, for any feature. A sparse one is spread out in
  // `scratch`.
  template <class Visit>
  void visit_rows(size_t feature, Range rows, std::vector<uint16_t>& scratch,
                  const Visit& use) const {
    if (sparse(feature) != nullptr) return use(spread(*sparse(feature), rows, scratch));
    visit(feature, [&](const auto* bins) { use(bins + rows.begin); });
  }

 private:
  struct ColumnPlace {
    size_t bins = 0;
    size_t offset = 0;  // in `bytes_`, or in `sparse_`
    bool is_sparse = false;
  };

  static const uint16_t* spread(const SparseBins& column, Range rows,
                                std::vector<uint16_t>& scratch);
  const uint8_t* start() const {
    return is_spilled() ? reinterpret_cast<const uint8_t*>(spilled_.get()) : bytes_.data();
  }
  void allocate(size_t rows, bool spills = false);
  void fill_sparse(const Context& context, const std::vector<FieldReader>& readers,
                   const std::vector<FeatureBins>& bins, const RowSet& rows);
  template <class Bin>
  Bin* writable(const Bin* column) {
    return const_cast<Bin*>(column);
  }

  size_t rows_ = 0;
  std::vector<ColumnPlace> columns_;
  Buffer<uint8_t> bytes_;
  std::shared_ptr<char> spilled_;  // in their place
  size_t spilled_bytes_ = 0;
  std::vector<SparseBins> sparse_;
};

}  // namespace gradfold
