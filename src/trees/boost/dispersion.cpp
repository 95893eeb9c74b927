#include "trees/boost/dispersion.h"

#include <array>
#include <cmath>

#include "core/parallel.h"
#include "kernels/cells.h"
#include "ops/row_cells.h"

namespace gradfold {

double dispersion(const Context& context, const RowArrays& arrays, size_t output,
                  const Workers& workers) {
  const size_t rows = arrays.rows;
  const size_t size = cell_slice_rows(context, rows);
  const float* gradients = arrays.gradients + output * rows;
  const float* hessians = arrays.hessians != nullptr ? arrays.hessians + output * rows : nullptr;
  const Magnitudes peaks = largest_magnitudes(context, rows, gradients, hessians, workers);
  // A gradient is scaled to 2^15, so that its square is summed as finely as a hessian.
  const double gradient_scale = summing_scale(peaks.largest[0]) * 0x1p-15;
  const double hessian_scale = summing_scale(peaks.has_hessians ? peaks.largest[1] : 1);
  const Magnitudes totals =
      workers.merged(fold_slices<Magnitudes>(context, rows, size, [&](Range slice) {
        Magnitudes part;
        part.sum = kernels::sum_squares_and_hessians(
            gradients + slice.begin, hessians != nullptr ? hessians + slice.begin : nullptr,
            arrays.in_sample != nullptr ? arrays.in_sample + slice.begin : nullptr, slice.size(),
            gradient_scale, hessian_scale);
        return part;
      }));
  if (totals.sum[1] == 0) return 0;
  return (static_cast<double>(totals.sum[0]) / gradient_scale / gradient_scale) /
         (static_cast<double>(totals.sum[1]) / hessian_scale);
}

}  // namespace gradfold
