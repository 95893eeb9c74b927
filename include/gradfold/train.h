#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "gradfold/api.h"
#include "gradfold/context.h"
#include "gradfold/dataset.h"
#include "gradfold/model.h"
#include "gradfold/options.h"
#include "gradfold/table.h"

namespace gradfold {

/// Your own loss and metrics, for trees. They run on the thread that called train(), and may throw.
struct Custom {
  /// What the functions are given.
  struct Rows {
    std::size_t count = 0;            ///< the number of rows
    std::span<const double> targets;  ///< (count, target columns); a class is given by its position
    std::span<const double> values;   ///< (count, outputs)
    std::span<const double> weights;  ///< empty if all are 1
    std::span<const std::uint32_t>
        groups;  ///< each row's, numbered from 0; empty if there are none
  };

  /// Given raw scores, which start at 0, writes the loss's weighted derivatives in the same shape.
  std::function<void(const Rows&, std::span<double> gradients, std::span<double> hessians)> loss;
  /// Given a validation set's predictions. The first decides early stopping, unless `metric` is
  /// set.
  std::function<std::vector<Score>(const Rows&)> metrics;
};

/// Trains boosted trees, or the network that the option `net` names, to predict the column that the
/// option `target` names. The tables in `valid` are scored after every round or epoch, and the
/// first one decides early stopping. Throws if an option or the data is wrong, or if the job is
/// cancelled.
GRADFOLD_API Model train(const Context& context, const Table& table, const Options& options,
                         const std::vector<Table>& valid = {}, const Custom& custom = {});
/// The same for trees on bins that are ready.
GRADFOLD_API Model train(const Context& context, const Dataset& dataset,
                         const Options& options = {}, const std::vector<Table>& valid = {},
                         const Custom& custom = {});

/// Trains trees without each fold in turn, and scores them on it, as the sets "fold_0" and so on.
/// Then come the sets "mean" and "sd". Folds keep groups whole, or else spread each class evenly.
/// Throws as train() does, or if there are too few rows for the folds.
GRADFOLD_API std::vector<Score> cross_validate(const Context& context, const Table& table,
                                               const Options& options, int folds = 5,
                                               const Custom& custom = {});
/// The same on bins that are ready.
GRADFOLD_API std::vector<Score> cross_validate(const Context& context, const Dataset& dataset,
                                               const Options& options = {}, int folds = 5,
                                               const Custom& custom = {});

}  // namespace gradfold
