#pragma once

#include <cstdint>
#include <span>

#include "core/buffer.h"
#include "gradfold/context.h"
#include "kernels/cells.h"

namespace gradfold {

// Integer units for each unit of gradient and of hessian. Both are powers of two.
struct CellScale {
  kernels::CellFormat format = kernels::CellFormat::kFine;
  double gradient = 1;
  double hessian = 1;
  bool fits_stamp = false;  // see kernels::stamp_rows
};

// One tree's gradients and hessians as integer cells, one for each row.
class RowCells {
 public:
  enum class Precision { kFastest, kFinest };

  // The format and scale follow from order-free statistics of all rows. Null `hessians` are all 1.
  void quantise(const Context& context, std::span<const float> gradients, const float* hessians,
                Precision precision = Precision::kFastest);

  void copy_rows(const Context& context, const RowCells& source, std::span<const uint32_t> rows);

  const CellScale& scale() const { return scale_; }
  const int64_t* data() const { return words_.data(); }

 private:
  CellScale scale_;
  Buffer<int64_t> words_;
};

}  // namespace gradfold
