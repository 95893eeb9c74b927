// Training whose loop is the caller's: it asks for each round, and measures the scores itself.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/fit.h"
#include "train/trees/tree_run.h"

namespace gradfold {

// Rows whose scores are kept up to date.
struct WatchedRows {
  const Table* table = nullptr;  // the training table itself, or one of features alone
  RowSet rows;
  std::vector<double> offsets;  // (scores, rows), or empty
};

// The context, the request and the tables must outlive it.
class Stepper {
 public:
  // `request.bins` are of every row of `table`, unweighted, and `features` is their schema. So any
  // rows of the table train on the same bins. The targets are codes below `classes`, unless that is
  // 0. The request's starting model gives only trees: the options say what the scores mean.
  Stepper(const Context& context, const Table& table, const Schema& features,
          const FitRequest& request, size_t classes, const std::vector<WatchedRows>& watched);

  // Adds a round. In plain boosting, a round after the first in which no tree splits is dropped,
  // and this returns false.
  bool step();
  // As TreeRun::change.
  void change(const FitSpec& options);

  Link link() const { return run_->objective().link(); }
  size_t scores() const { return run_->objective().scores(); }
  size_t training_rows() const { return run_->training().rows.size(); }
  // Both are (scores, rows). The training rows are those whose weight is above 0.
  std::span<const double> training_scores() { return run_->booster().training_scores(); }
  std::span<const double> watched_scores(size_t set) const { return run_->raw_scores(set); }
  // The loss's derivatives at other scores of the training rows.
  void gradients(GradientArrays arrays) const;

  // It has LightGBM's form. Categories are whole numbers. The starting scores are part of the first
  // round's trees, and the forest's base is 0. In a random forest they are part of every tree, and
  // the trees are yet to be averaged.
  Model model();

 private:
  const Context& context_;
  FitSpec options_;
  Problem problem_;
  BinStore bins_;
  std::optional<ModelState> start_;
  TreeJob job_;
  std::optional<TreeRun> run_;
  size_t rounds_ = 0;
};

// The model with only these rounds, in this order, and with every leaf times `factor`.
Model pick_rounds(const ModelParts& model, const std::vector<size_t>& rounds, double factor);

}  // namespace gradfold
