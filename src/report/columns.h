#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

struct ColumnSummary {
  std::string name;
  FieldType type = FieldType::kNumber;
  size_t missing = 0;
  std::string values = {};  // their range or the commonest, in words
  // The fraction of the target's variance that this column explains alone, if it can be judged.
  std::optional<double> explains = {};
};

// Summarises the columns of the given features. `explains` is judged on the rows of `sample`.
std::vector<ColumnSummary> summarise_columns(const Context& context, const ModelState& model,
                                             const Table& table,
                                             const std::vector<size_t>& features,
                                             const LabelledSample& sample);

}  // namespace gradfold
