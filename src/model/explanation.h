#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gradfold/model.h"
#include "trees/forest/predictor.h"

namespace gradfold {

// Returns the features that the trees split on or the nets read, directly or through a derived
// feature.
std::vector<uint32_t> features_in_use(const Model& model);

std::vector<uint32_t> all_features(const Model& model);

// Writes SHAP values for `features` alone, which must include every feature in use. `out` is (rows,
// raw outputs, features.size() + 1), with the base value last.
void explain_into(const Context& context, const Model& model, const Table& table,
                  const std::vector<uint32_t>& features, ResultPlace out);

// Returns how many interaction values a row has. Throws if those of `rows` cannot fit in memory.
size_t interactions_in_a_row(const Model& model, size_t rows, size_t features);

// Writes SHAP interaction values, as explain_into does. `out` has that last axis twice.
void explain_interactions_into(const Context& context, const Model& model, const Table& table,
                               const std::vector<uint32_t>& features, double* out);

}  // namespace gradfold
