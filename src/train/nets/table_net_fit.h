#pragma once

#include <vector>

#include "train/request.h"

namespace gradfold {

Fit fit_table_net(const Context& context, const Table& table, const FitRequest& request,
                  const std::vector<Table>& valid);

}  // namespace gradfold
