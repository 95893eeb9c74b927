#pragma once

#include <optional>

#include "dataset/bin_store.h"
#include "gradfold/train.h"
#include "model/fit_result.h"
#include "model/model_state.h"
#include "nets/graph/graph.h"

namespace gradfold {

// All that a fit is asked for, apart from its table.
struct FitRequest {
  FitSpec options;  // as the caller gave them
  Custom custom = {};
  std::optional<Model> start = {};                  // the model that training goes on from
  std::optional<GraphSpec> graph = {};              // the network that the option `net` names
  std::shared_ptr<const BinnedFeatures> bins = {};  // those of the Dataset that the table is in

  bool is_net() const { return graph || (start && state_of(*start).net); }
};

}  // namespace gradfold
