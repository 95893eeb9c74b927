#include "ops/row_cells.h"

#include <array>

#include "core/parallel.h"
#include "kernels/histogram.h"

namespace gradfold {

size_t cell_slice_rows(const Context& context, size_t rows) {
  return even_slice_size(context, rows, {2048, 16384});
}

Magnitudes largest_magnitudes(const Context& context, size_t rows, const float* gradients,
                              const float* hessians, const Workers& workers) {
  auto found =
      fold_slices<Magnitudes>(context, rows, cell_slice_rows(context, rows), [&](Range slice) {
        Magnitudes part;
        part.largest[0] = kernels::max_magnitude(gradients + slice.begin, slice.size());
        if (hessians != nullptr)
          part.largest[1] = kernels::max_magnitude(hessians + slice.begin, slice.size());
        return part;
      });
  found.has_hessians = hessians != nullptr;  // a worker with no rows cannot tell
  return workers.merged(found);
}

namespace {

// Measures the gradients and the hessians together, in two passes over the rows.
Magnitudes measure_magnitudes(const Context& context, size_t rows,
                              std::array<const float*, 2> arrays, const Workers& workers) {
  const size_t used = arrays[1] != nullptr ? 2 : 1;
  Magnitudes found = largest_magnitudes(context, rows, arrays[0], arrays[1], workers);
  const std::array scales{summing_scale(found.largest[0]), summing_scale(found.largest[1])};
  found.merge(
      fold_slices<Magnitudes>(context, rows, cell_slice_rows(context, rows), [&](Range slice) {
        Magnitudes part;
        for (size_t i = 0; i < used; ++i)
          part.sum[i] = kernels::sum_magnitudes(arrays[i] + slice.begin, slice.size(), scales[i]);
        return part;
      }));
  return workers.merged(found);
}

}  // namespace

void RowCells::quantise(const Context& context, std::span<const float> gradients,
                        const float* hessians, Precision precision, const Workers& workers,
                        size_t weighed_rows) {
  const size_t rows = gradients.size();
  const Magnitudes magnitudes =
      measure_magnitudes(context, rows, {gradients.data(), hessians}, workers);
  scale_ = choose_scale(weighed_rows > 0 ? weighed_rows : workers.all_rows(rows), magnitudes,
                        !magnitudes.has_hessians, precision);
  const size_t width = kernels::cell_words(scale_.format);
  words_.reset(rows * width);
  for_each_slice(context, rows, cell_slice_rows(context, rows), [&](Range slice, size_t) {
    kernels::quantise(scale_.format, &gradients[slice.begin],
                      hessians != nullptr ? hessians + slice.begin : nullptr, slice.size(),
                      scale_.gradient, scale_.hessian, &words_[slice.begin * width]);
  });
}

kernels::Sums RowCells::total(size_t rows, const uint8_t* mask) const {
  kernels::Sums sum;
  visit([&](auto sums_of) {
    for (size_t row = 0; row < rows; ++row) {
      if (mask == nullptr || mask[row] != 0) sum = sum + sums_of(row);
    }
  });
  return sum;
}

void RowCells::copy_rows(const Context& context, const RowCells& source,
                         std::span<const uint32_t> rows) {
  scale_ = source.scale_;
  const size_t width = kernels::cell_words(scale_.format);
  words_.reset(rows.size() * width);
  for_each_slice(
      context, rows.size(), cell_slice_rows(context, rows.size()), [&](Range slice, size_t) {
        kernels::order_cells(scale_.format, {.list = &rows[slice.begin], .count = slice.size()},
                             source.data(), &words_[slice.begin * width]);
      });
}

void RowCells::spread_rows(const Context& context, const RowCells& source,
                           std::span<const uint32_t> rows, const uint8_t* mask, size_t all_rows) {
  scale_ = source.scale_;
  const size_t width = kernels::cell_words(scale_.format);
  if (words_.size() != all_rows * width) words_ = Buffer<int64_t>(all_rows * width, 0);
  for_each_slice(context, rows.size(), cell_slice_rows(context, rows.size()),
                 [&, rows, mask, width](Range slice, size_t) {
                   for (size_t word = 0; word < width; ++word) {
                     const int64_t* from = source.data() + word;
                     int64_t* __restrict to = words_.data() + word;
                     for (size_t i = slice.begin; i < slice.end; ++i)
                       to[rows[i] * width] = from[i * width] * (mask != nullptr ? mask[i] : 1);
                   }
                 });
}

}  // namespace gradfold
