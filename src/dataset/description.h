// Describes a table for a fit: which rows and columns it uses, and how it reads each column.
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

// The schema by which a validation file is read with the training table's types and notation,
// whatever its own values suggest. Its only labels are real ones that are spelt as missing is.
Schema reading_schema(const Context& context, const Table& table, const FitSpec& options);

// The features of a model that is trained from nothing on these rows. The target is left empty.
Schema choose_tree_schema(const Context& context, const Table& table,
                          const std::vector<FeatureColumn>& columns, const RowSet& rows,
                          const Workers& workers = {});

// The labels that get a code, in byte order, if the column is read as categories.
std::vector<std::string> coded_labels(const Column& column, const RowSet& rows,
                                      const Workers& workers);

// The `most` commonest labels with at least `fewest_rows` rows, in byte order.
std::vector<std::string> commonest_labels(LabelCounts counted, size_t fewest_rows, size_t most);

// An ordered categorical's labels, from the lowest to the highest; nothing for another column.
std::optional<std::vector<std::string>> ordered_levels(const Column& column, const RowSet& rows,
                                                       const Workers& workers);

// By feature: whether it is categorical, and serves only as the source of derived ones.
std::vector<bool> unsplittable_features(const Schema& schema);

}  // namespace gradfold
