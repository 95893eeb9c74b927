#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/auto/net_rows.h"
#include "train/auto/recipes.h"

namespace gradfold {

// Several nets, averaged.
struct NetTeam {
  std::vector<BlendNet> nets;
  std::vector<double> raw;  // (scores, held-out rows), each from the net that held it out
  double progress = 0;      // how far through their schedule the nets were at their best
};

// Whether nets can learn this job's loss, and leave whole what its options promise of the model.
bool can_blend_nets(const TreeJob& job, const FitSpec& options);

// Trains nets on the CPU, one for each fold. On a cluster every worker trains the same ones.
class NetTeams {
 public:
  // `gains` is as Team::gains. The context and the job must outlive it.
  NetTeams(const Context& context, const TreeJob& job, std::vector<Fold> folds,
           const std::vector<std::vector<double>>& gains, uint64_t seed);

  // The nets keep the weights that do best on the held-out rows or, with none, those at `progress`.
  // There is no team if a fold has no inputs, or its net diverges.
  std::optional<NetTeam> train(const SmallNet& recipe, double progress = 1) const;

 private:
  const Context& context_;
  const TreeJob& job_;
  std::vector<Fold> folds_;
  uint64_t seed_;
  std::vector<std::unique_ptr<const NetRows>> rows_;
};

}  // namespace gradfold
