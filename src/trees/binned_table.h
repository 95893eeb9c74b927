#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "data/field_reader.h"
#include "trees/binning.h"

namespace gradfold {

// Every row's bin in every feature, a column at a time.
class BinnedTable {
 public:
  BinnedTable() = default;
  BinnedTable(const Context& context, const std::vector<FieldReader>& readers,
              const std::vector<FeatureBins>& bins, const RowSet& rows);

  // Becomes a copy of some rows of `source`, reusing its own memory.
  void copy_rows(const Context& context, const BinnedTable& source, std::span<const uint32_t> rows);

  size_t rows() const { return rows_; }
  size_t features() const { return columns_.size(); }
  size_t bins(size_t feature) const { return columns_[feature].bins; }
  // Whether the rows differ in this feature, so that it can split them.
  bool varies(size_t feature) const;

  // A feature of more than 256 bins is wide, and has 16 bits a row in place of 8.
  bool is_wide(size_t feature) const { return bins(feature) > 256; }
  template <class Bin>
  const Bin* column(size_t feature) const {
    return reinterpret_cast<const Bin*>(&bytes_[columns_[feature].offset]);
  }

  // Calls visit(column) with a pointer of the feature's own width.
  template <class Visit>
  auto visit(size_t feature, const Visit& visit) const {
    return is_wide(feature) ? visit(column<uint16_t>(feature)) : visit(column<uint8_t>(feature));
  }

 private:
  struct ColumnPlace {
    size_t bins = 0;
    size_t offset = 0;
  };

  void allocate(size_t rows);
  template <class Bin>
  Bin* writable(const Bin* column) {
    return const_cast<Bin*>(column);
  }

  size_t rows_ = 0;
  std::vector<ColumnPlace> columns_;
  Buffer<uint8_t> bytes_;
};

}  // namespace gradfold
