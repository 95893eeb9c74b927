#pragma once

#include <cstdint>
#include <span>

#include "cluster/workers.h"
#include "core/buffer.h"
#include "gradfold/context.h"
#include "kernels/split_scan.h"
#include "ops/cell_scale.h"

namespace gradfold {

// How many rows a task takes, in a pass over their gradients or cells.
size_t cell_slice_rows(const Context& context, size_t rows);

// The largest gradient and hessian of every worker's rows, with no sums. `hessians` may be null.
Magnitudes largest_magnitudes(const Context& context, size_t rows, const float* gradients,
                              const float* hessians, const Workers& workers);

// One tree's gradients and hessians as integer cells, one for each row.
class RowCells {
 public:
  // The format and scale follow from order-free statistics of all rows. Null `hessians` are all 1.
  // `weighed_rows`, if above 0, is how many of all workers' rows have derivatives other than 0.
  void quantise(const Context& context, std::span<const float> gradients, const float* hessians,
                Precision precision = Precision::kFastest, const Workers& workers = {},
                size_t weighed_rows = 0);

  void copy_rows(const Context& context, const RowCells& source, std::span<const uint32_t> rows);
  // Cell i of `source` goes to row rows[i] of `all_rows`, unless a mask is given and
  // mask[i] is 0. Every other cell is 0. `rows` must be the same in every call.
  void spread_rows(const Context& context, const RowCells& source, std::span<const uint32_t> rows,
                   const uint8_t* mask, size_t all_rows);

  const CellScale& scale() const { return scale_; }
  const int64_t* data() const { return words_.data(); }

  // Calls visit(sums_of), where sums_of(row) is that row's.
  template <class Visit>
  void visit(const Visit& visit) const {
    using enum kernels::CellFormat;
    const int64_t* words = data();
    if (scale_.format == kFine)
      return visit([words](size_t row) { return unpack(kFine, words + 2 * row); });
    if (scale_.format == kPacked)
      return visit([words](size_t row) { return unpack(kPacked, words + row); });
    visit([words](size_t row) { return unpack(kCounted, words + row); });
  }

  // The sums of the rows that `mask` marks, or all if it is null.
  kernels::Sums total(size_t rows, const uint8_t* mask) const;

 private:
  CellScale scale_;
  Buffer<int64_t> words_;
};

}  // namespace gradfold
