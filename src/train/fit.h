#pragma once

#include <optional>
#include <string>
#include <vector>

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

Fit fit_trees(const Context& context, const Table& table, const FitRequest& request,
              const std::vector<Table>& valid);
Fit fit_table_net(const Context& context, const Table& table, const FitRequest& request,
                  const std::vector<Table>& valid);
Fit fit_chess(const Context& context, const std::vector<std::string>& files,
              const FitRequest& request, const std::vector<std::string>& valid);

// Returns what the public cross_validate() does.
std::vector<Score> score_folds(const Context& context, const Table& table,
                               const FitRequest& request, int folds);

// Measures the loss that the model was trained on, over the positions that the filters in `options`
// keep. `options` may also set wdl, eval_scale and loss_power.
Evaluation evaluate_chess(const Context& context, const Model& model, const std::string& file,
                          const FitSpec& options);

}  // namespace gradfold
