#include "trees/cpu/dispersion.h"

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
  const DispersionScales scales(peaks.largest[0], peaks.has_hessians ? peaks.largest[1] : 1);
  const Magnitudes totals =
      workers.merged(fold_slices<Magnitudes>(context, rows, size, [&](Range slice) {
        Magnitudes part;
        part.sum = kernels::sum_squares_and_hessians(
            gradients + slice.begin, hessians != nullptr ? hessians + slice.begin : nullptr,
            arrays.in_sample != nullptr ? arrays.in_sample + slice.begin : nullptr, slice.size(),
            scales.gradient, scales.hessian);
        return part;
      }));
  return scales.dispersion(totals.sum[0], totals.sum[1]);
}

}  // namespace gradfold
