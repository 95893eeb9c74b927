#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/targets.h"
#include "model/model_state.h"

namespace gradfold {

struct ColumnSummary {
  std::string name;
  FieldType type = FieldType::kNumber;
  size_t missing = 0;
  std::string values = {};  // their range, or the commonest
  // The fraction of the target's variance that this column explains alone, if it can be judged.
  std::optional<double> explains = {};
};

// Of some of the model's features. `sample` holds the rows that `explains` is judged on.
std::vector<ColumnSummary> summarise_columns(const Context& context, const ModelState& model,
                                             const Table& table,
                                             const std::vector<size_t>& features,
                                             const LabelledSample& sample);

}  // namespace gradfold
