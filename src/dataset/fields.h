// Decides how trees read each column: its type, and which categories get a code.
#pragma once

#include <string>
#include <vector>

#include "table/schema.h"

namespace gradfold {

// The features of a model that is trained from nothing on these rows. The target is left empty.
Schema choose_tree_schema(const Context& context, const Table& table,
                          const std::vector<FeatureColumn>& columns, const RowSet& rows,
                          const Workers& workers = {});

// The labels that get a code, in byte order, if the column is read as categories.
std::vector<std::string> coded_labels(const Column& column, const RowSet& rows,
                                      const Workers& workers);

// The `most` commonest labels with at least `fewest_rows` rows, in byte order.
std::vector<std::string> frequent_labels(const Column& column, const RowSet& rows,
                                         size_t fewest_rows, size_t most, const Workers& workers);

// An ordered categorical's labels, from the lowest to the highest; nothing for another column.
std::optional<std::vector<std::string>> ordered_levels(const Column& column, const RowSet& rows,
                                                       const Workers& workers);

// By feature: whether it is categorical, and serves only as the source of lookups.
std::vector<bool> unsplittable_features(const Schema& schema);

}  // namespace gradfold
