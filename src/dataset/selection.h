#pragma once

#include <string>
#include <vector>

#include "dataset/targets.h"

namespace gradfold {

// The columns and rows of a table that a fit uses, as far as they do not depend on its task.
struct Selection {
  // `usual_targets` stand in for the option `target`.
  Selection(const Context& context, const Table& table, const FitSpec& options,
            const std::vector<std::string>& usual_targets = {});

  TargetColumns columns;
  std::vector<FeatureColumn> features;
  RowSet rows;
  Workers workers;
};

}  // namespace gradfold
