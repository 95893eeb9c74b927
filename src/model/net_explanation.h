#pragma once

#include "model/blend_nets.h"

namespace gradfold {

// Adds what each column gives to the nets' scores. From a net's usual inputs, the columns take the
// row's values one by one, in a fixed random order and in its reverse, and each is credited with
// the mean of its two steps. That adds up exactly, and is the Shapley value as long as no more than
// two columns interact at once.
//
// `column_of` is by feature. `out` is (rows, scores, cells); column c is at the cell c × step, and
// the base value at the last.
void explain_nets(const Context& context, std::span<const BlendNet> nets,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t cells, size_t step, double* out);

}  // namespace gradfold
